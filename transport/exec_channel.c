#include "transport/exec_channel.h"

#include "core/base/clock.h"

#include <libssh/callbacks.h>
#include <stdlib.h>
#include <string.h>

#define LIBSSH_READ (4 * KIB) /* the least that a poll takes from a full socket */
#define WRITE_SLICE 64000     /* two packets. libssh's buffers never shrink, so they are kept small */
#define WIDEN_FIRST (256 * KIB)
#define WIDEN_EVERY (2 * MIB)
#define UNHEARD_LIMIT MIB

struct exec_channel {
    struct transport *transport;
    struct flow *flow;
    struct session *session;
    ssh_event poller;
    ssh_channel ssh;
    struct ssh_channel_callbacks_struct callbacks;
    const char *command;
    struct event *readable;
    struct event *writable;
    struct event *exit_wait;
    bool accepted; /* the channel is open, and the command may be asked for */
    bool sent_eof;
    bool closed;
    uint64_t data_bytes;
    uint64_t widen_at;
    uint64_t chatter_when_heard; /* bytes other than data that had come when our last write got through */
};

/* libssh may call these four from within any of its functions, so they only take notes. */
static int on_data(ssh_session, ssh_channel, void *data, uint32_t length, int is_stderr, void *arg)
{
    struct exec_channel *channel = arg;
    struct flow *flow = channel->flow;
    channel->data_bytes += length;
    if (is_stderr) {
        keep_last_errors(&flow->errors, data, length);
    } else if (length > 0) {
        if (evbuffer_add(flow->input, data, length) != 0)
            allocated(NULL);
        flow_report(flow, &flow->received);
    }
    return (int)length;
}

static void on_eof(ssh_session, ssh_channel, void *arg)
{
    struct exec_channel *channel = arg;
    if (!evtimer_pending(channel->exit_wait, NULL))
        timer_start(channel->exit_wait, FLOW_EXIT_WAIT_MS);
}

static void on_exit_status(ssh_session, ssh_channel, int exit_code, void *arg)
{
    struct exec_channel *channel = arg;
    channel->flow->exit_code = exit_code >= 0 && exit_code <= 255 ? exit_code : -1;
}

static void on_close(ssh_session, ssh_channel, void *arg)
{
    struct exec_channel *channel = arg;
    channel->closed = true;
}

static void end_flow(struct exec_channel *channel)
{
    struct flow *flow = channel->flow;
    event_del(channel->readable);
    event_del(channel->writable);
    event_del(channel->exit_wait);
    if (!flow->opened) {
        buf_truncate(&flow->errors, 0);
        buf_printf(&flow->errors, "the host allowed the login but no command (%s): see sshd's log there",
                   ssh_get_error(channel->session->ssh));
    }
    flow_report(flow, &flow->ended);
}

static void on_exit_wait(evutil_socket_t, short, void *arg)
{
    end_flow(arg);
}

/* Not ssh_get_poll_flags, which also says so after a write that is complete. */
static bool has_unsent(const struct exec_channel *channel)
{
    return ssh_get_status(channel->session->ssh) & SSH_WRITE_PENDING;
}

/* A host that keeps asking and never reads would have libssh queue answers without end. */
static bool is_deaf(struct exec_channel *channel)
{
    uint64_t chatter = channel->session->traffic.in_bytes - channel->data_bytes;
    if (!has_unsent(channel))
        channel->chatter_when_heard = chatter;
    return chatter > channel->chatter_when_heard + UNHEARD_LIMIT;
}

/* Follows every run of libssh calls. */
static void settle(struct exec_channel *channel)
{
    if (channel->closed || session_is_dead(channel->session) || is_deaf(channel))
        end_flow(channel);
    else if (has_unsent(channel))
        event_add(channel->writable, NULL);
}

static void start_command(struct exec_channel *channel)
{
    int result = SSH_OK;
    if (!channel->accepted)
        result = ssh_channel_open_session(channel->ssh);
    channel->accepted = result == SSH_OK;
    if (channel->accepted)
        result = ssh_channel_request_exec(channel->ssh, channel->command);
    if (result == SSH_OK)
        flow_report(channel->flow, &channel->flow->opened);
    else if (result != SSH_AGAIN)
        channel->closed = true;
}

/* False if the host's window is full, or keys are being renewed: both end with something to read. */
static bool write_slice(struct exec_channel *channel)
{
    char slice[WRITE_SLICE];
    struct evbuffer *output = channel->flow->output;
    size_t room = MIN(sizeof(slice), ssh_channel_window_size(channel->ssh));
    size_t length = MIN(room, evbuffer_get_length(output));
    if (length == 0)
        return false;
    bool in_pieces = evbuffer_get_contiguous_space(output) < length;
    if (in_pieces)
        evbuffer_copyout(output, slice, length);
    const void *data = in_pieces ? (void *)slice : evbuffer_pullup(output, (ev_ssize_t)length);
    int written = ssh_channel_write(channel->ssh, data, (uint32_t)length);
    if (in_pieces)
        explicit_bzero(slice, length); /* it may hold a password (C5) */
    if (written < 0)
        channel->closed = true;
    if (written <= 0)
        return false;
    evbuffer_drain(output, (size_t)written);
    if (evbuffer_get_length(output) == 0)
        flow_report(channel->flow, &channel->flow->drained);
    return true;
}

static void write_output(struct exec_channel *channel)
{
    struct flow *flow = channel->flow;
    for (size_t sent = 0; evbuffer_get_length(flow->output) > 0; sent += WRITE_SLICE) {
        if (sent >= FLOW_TURN_BYTES || has_unsent(channel)) {
            event_add(channel->writable, NULL);
            return;
        }
        if (channel->closed || !write_slice(channel))
            return;
    }
    if (flow->finishing && !channel->sent_eof) {
        channel->sent_eof = true;
        ssh_channel_send_eof(channel->ssh);
    }
}

/*
 * libssh has no option for the window, but opens it as wide as a read is long. Nothing is ever read, since
 * on_data has taken it all.
 */
static void widen_window(struct exec_channel *channel)
{
    channel->widen_at = channel->data_bytes + WIDEN_EVERY;
    ssh_channel_read_timeout(channel->ssh, channel->transport->window_bait, WIDE_WINDOW, 1, 0);
}

static void read_input(struct exec_channel *channel)
{
    const uint64_t *total = &channel->session->traffic.in_bytes;
    uint64_t stop = *total + FLOW_TURN_BYTES;
    uint64_t before = 0;
    do {
        before = *total;
        if (ssh_event_dopoll(channel->poller, 0) == SSH_ERROR && session_is_dead(channel->session))
            return;
    } while (*total - before >= LIBSSH_READ && *total < stop);
    /* While the router lags behind, a wider window would only lengthen the queue that new frames wait in. */
    if (*total < stop && channel->data_bytes >= channel->widen_at && !channel->closed)
        widen_window(channel);
}

static void on_socket_ready(evutil_socket_t, short, void *arg)
{
    struct exec_channel *channel = arg;
    read_input(channel);
    if (!channel->flow->opened)
        start_command(channel);
    else
        write_output(channel);
    settle(channel);
}

void exec_channel_flush(struct exec_channel *channel)
{
    write_output(channel);
    settle(channel);
}

struct exec_channel *exec_channel_start(struct transport *transport, struct session *session,
                                        const char *command, struct flow *flow)
{
    struct exec_channel *channel = xcalloc(1, sizeof(*channel));
    *channel = (struct exec_channel){.transport = transport,
                                     .flow = flow,
                                     .session = session,
                                     .command = command,
                                     .widen_at = WIDEN_FIRST};
    channel->callbacks = (struct ssh_channel_callbacks_struct){
        .userdata = channel,
        .channel_data_function = on_data,
        .channel_eof_function = on_eof,
        .channel_exit_status_function = on_exit_status,
        .channel_close_function = on_close,
    };
    ssh_callbacks_init(&channel->callbacks);
    channel->ssh = allocated(ssh_channel_new(session->ssh));
    ssh_set_channel_callbacks(channel->ssh, &channel->callbacks);
    /* A poller of its own: a shared one would poll every session on each call. */
    channel->poller = allocated(ssh_event_new());
    ssh_event_add_session(channel->poller, session->ssh);

    struct event_base *base = transport->base;
    channel->readable =
        allocated(event_new(base, session->fd, EV_READ | EV_PERSIST, on_socket_ready, channel));
    channel->writable = allocated(event_new(base, session->fd, EV_WRITE, on_socket_ready, channel));
    channel->exit_wait = allocated(evtimer_new(base, on_exit_wait, channel));
    event_add(channel->readable, NULL);
    start_command(channel);
    settle(channel);
    return channel;
}

void exec_channel_free(struct exec_channel *channel)
{
    if (!channel)
        return;
    ssh_remove_channel_callbacks(channel->ssh, &channel->callbacks);
    event_free(channel->readable);
    event_free(channel->writable);
    event_free(channel->exit_wait);
    ssh_event_remove_session(channel->poller, channel->session->ssh);
    ssh_event_free(channel->poller);
    session_free(channel->session);
    free(channel);
}
