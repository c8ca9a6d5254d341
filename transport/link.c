#include "transport/link.h"

#include "transport/process.h"
#include "transport/remote.h"

#include <stdlib.h>

/* A handler that leaves this much unread will never get what it waits for. */
#define UNREAD_LIMIT (16 * MIB)

struct link {
    struct flow flow;
    struct process *process; /* one of these two, or neither after the end */
    struct remote *remote;
    const struct link_handler *handler;
    void *arg;
    bool open;
    bool over;
    bool in_handler;
    bool freed; /* by a handler that is still running */
};

static void drop_carrier(struct link *link)
{
    process_free(link->process);
    remote_free(link->remote);
    link->process = NULL;
    link->remote = NULL;
}

static void tell_end(struct link *link)
{
    struct flow *flow = &link->flow;
    if (!link->open && link->remote && remote_try_again(link->remote))
        return;
    struct link_end end = {.outcome = link->open ? OUTCOME_OK : OUTCOME_UNREACHABLE, .exit_code = -1};
    if (link->open)
        end.exit_code = flow->exit_code;
    else if (link->remote)
        end.outcome = remote_explain(link->remote);
    end.message = buf_text(&flow->errors);
    link->over = true;
    drop_carrier(link);
    link->handler->on_end(link->arg, &end);
}

static bool take(bool *flag)
{
    bool was_set = *flag;
    *flag = false;
    return was_set;
}

static void tell_news(struct link *link)
{
    struct flow *flow = &link->flow;
    const struct link_handler *handler = link->handler;
    if (flow->opened && !link->open) {
        link->open = true;
        if (link->remote)
            remote_opened(link->remote);
        link_flush(link);
        if (handler->on_open)
            handler->on_open(link->arg);
    }
    if (!link->freed && link->open && take(&flow->received))
        handler->on_input(link->arg);
    if (!link->freed && take(&flow->drained) && handler->on_drained && evbuffer_get_length(flow->output) == 0)
        handler->on_drained(link->arg);
    if (evbuffer_get_length(flow->input) > UNREAD_LIMIT) {
        buf_puts(&flow->errors, "\nthe host sent more than was asked for");
        flow->ended = true;
    }
    /* A handler's flush may have brought in more, along with the end. That is then told first. */
    if (!link->freed && flow->ended && !(link->open && flow->received))
        tell_end(link);
}

static void on_news(evutil_socket_t, short, void *arg)
{
    struct link *link = arg;
    if (link->over)
        return;
    link->in_handler = true;
    tell_news(link);
    link->in_handler = false;
    if (link->freed)
        link_free(link);
}

static struct link *link_new(struct transport *transport, const struct link_handler *handler, void *arg)
{
    struct link *link = xcalloc(1, sizeof(*link));
    *link = (struct link){.handler = handler, .arg = arg, .flow.exit_code = -1};
    link->flow.input = allocated(evbuffer_new());
    link->flow.output = allocated(evbuffer_new());
    link->flow.news = allocated(event_new(transport->base, -1, 0, on_news, link));
    return link;
}

struct link *link_spawn(struct transport *transport, char *const *argv, const struct link_handler *handler,
                        void *arg)
{
    struct problem problem;
    struct link *link = link_new(transport, handler, arg);
    link->process = process_start(transport, argv, &link->flow, &problem);
    if (!link->process) {
        buf_puts(&link->flow.errors, problem.text);
        flow_report(&link->flow, &link->flow.ended);
    }
    return link;
}

struct link *link_open(struct transport *transport, struct route *route, const char *command,
                       const struct link_handler *handler, void *arg)
{
    if (route_is_local(route)) {
        const char *const argv[] = {"/bin/sh", "-c", command, NULL};
        return link_spawn(transport, (char *const *)argv, handler, arg);
    }
    struct link *link = link_new(transport, handler, arg);
    link->remote = remote_start(transport, route, command, &link->flow);
    return link;
}

struct evbuffer *link_input(struct link *link)
{
    return link->flow.input;
}

struct evbuffer *link_output(struct link *link)
{
    return link->flow.output;
}

void link_flush(struct link *link)
{
    if (!link->open || link->flow.ended)
        return;
    if (link->process)
        process_flush(link->process);
    else if (link->remote)
        remote_flush(link->remote);
}

void link_finish_output(struct link *link)
{
    link->flow.finishing = true;
    link_flush(link);
}

void link_free(struct link *link)
{
    if (!link)
        return;
    drop_carrier(link);
    link->freed = true;
    if (link->in_handler)
        return;
    event_free(link->flow.news);
    evbuffer_free(link->flow.input);
    evbuffer_free(link->flow.output);
    buf_free(&link->flow.errors);
    free(link);
}
