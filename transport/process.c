#include "transport/process.h"

#include "core/base/clock.h"
#include "transport/child.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define SMALL_READ (16 * KIB)
#define LARGE_READ (256 * KIB)

struct process {
    struct flow *flow;
    struct child *child;
    int fd;
    struct event *readable;
    struct event *writable;
    struct event *exit_wait;
    size_t read_size;
    bool ends_with_us;
    bool exited;
    bool output_ended;
    void (*on_login)(void *arg); /* set only for ssh */
    void *arg;
};

static void end_flow(struct process *process)
{
    struct flow *flow = process->flow;
    event_del(process->writable);
    event_del(process->exit_wait);
    buf_puts(&flow->errors, child_errors(process->child));
    flow_report(flow, &flow->ended);
}

static void on_exit_wait(evutil_socket_t, short, void *arg)
{
    end_flow(arg);
}

static void on_child_exit(void *arg, int exit_code)
{
    struct process *process = arg;
    process->exited = true;
    process->flow->exit_code = exit_code;
    if (process->output_ended)
        end_flow(process);
    else /* What it wrote can still be read, and a child that it left behind cannot hold off the end. */
        shutdown(process->fd, SHUT_RD);
}

static void on_child_login(void *arg)
{
    struct process *process = arg;
    process->on_login(process->arg);
}

/* Not evbuffer_read, which takes 4 KiB at a time and an ioctl for each. */
static ssize_t read_input(struct process *process)
{
    struct evbuffer_iovec room;
    if (evbuffer_reserve_space(process->flow->input, (ev_ssize_t)process->read_size, &room, 1) != 1)
        allocated(NULL);
    ssize_t length = read(process->fd, room.iov_base, room.iov_len);
    if (length <= 0)
        return length;
    process->read_size = (size_t)length >= SMALL_READ ? LARGE_READ : SMALL_READ;
    room.iov_len = (size_t)length;
    evbuffer_commit_space(process->flow->input, &room, 1);
    return length;
}

static void on_readable(evutil_socket_t, short, void *arg)
{
    struct process *process = arg;
    struct flow *flow = process->flow;
    ssize_t length = read_input(process);
    if (length > 0) {
        if (!flow->opened) {
            evbuffer_drain(flow->input, 1);
            flow_report(flow, &flow->opened);
        }
        if (evbuffer_get_length(flow->input) > 0)
            flow_report(flow, &flow->received);
    } else if (length == 0 || (errno != EAGAIN && errno != EINTR)) {
        event_del(process->readable);
        process->output_ended = true;
        timer_start(process->exit_wait, process->exited ? 0 : FLOW_EXIT_WAIT_MS);
    }
}

void process_flush(struct process *process)
{
    struct flow *flow = process->flow;
    if (evbuffer_get_length(flow->output) > 0) {
        /* If it has closed its input, its output and exit code will say why. */
        if (evbuffer_write(flow->output, process->fd) < 0 && errno != EAGAIN && errno != EINTR) {
            evbuffer_drain(flow->output, evbuffer_get_length(flow->output));
            return;
        }
        if (evbuffer_get_length(flow->output) > 0) {
            event_add(process->writable, NULL);
            return;
        }
        flow_report(flow, &flow->drained);
    }
    if (flow->finishing)
        shutdown(process->fd, SHUT_WR);
}

static void on_writable(evutil_socket_t, short, void *arg)
{
    process_flush(arg);
}

static struct process *start(struct transport *transport, char *const *argv, struct flow *flow,
                             const struct child_handler *handler, struct problem *problem)
{
    struct process *process = xcalloc(1, sizeof(*process));
    *process = (struct process){.flow = flow, .read_size = SMALL_READ};
    process->child = child_start(transport->children, argv, handler, process, &process->fd, problem);
    if (!process->child) {
        free(process);
        return NULL;
    }
    struct event_base *base = transport->base;
    process->readable = allocated(event_new(base, process->fd, EV_READ | EV_PERSIST, on_readable, process));
    process->writable = allocated(event_new(base, process->fd, EV_WRITE, on_writable, process));
    process->exit_wait = allocated(evtimer_new(base, on_exit_wait, process));
    event_add(process->readable, NULL);
    return process;
}

struct process *process_start(struct transport *transport, char *const *argv, struct flow *flow,
                              struct problem *problem)
{
    static const struct child_handler handler = {.on_exit = on_child_exit};
    struct process *process = start(transport, argv, flow, &handler, problem);
    if (process)
        flow_report(flow, &flow->opened);
    return process;
}

struct process *process_start_helper(struct transport *transport, char *const *argv, struct flow *flow,
                                     struct problem *problem)
{
    struct process *process = process_start(transport, argv, flow, problem);
    if (process) {
        process->ends_with_us = true;
        shutdown(process->fd, SHUT_WR);
    }
    return process;
}

struct process *process_start_ssh(struct transport *transport, char *const *argv, struct flow *flow,
                                  void (*on_login)(void *arg), void *arg, struct problem *problem)
{
    static const struct child_handler handler = {.on_exit = on_child_exit, .on_login = on_child_login};
    struct process *process = start(transport, argv, flow, &handler, problem);
    if (process) {
        process->ends_with_us = true;
        process->on_login = on_login;
        process->arg = arg;
    }
    return process;
}

void process_free(struct process *process)
{
    if (!process)
        return;
    event_free(process->readable);
    event_free(process->writable);
    event_free(process->exit_wait);
    close(process->fd);
    if (process->ends_with_us)
        child_stop(process->child);
    else
        child_release(process->child);
    free(process);
}
