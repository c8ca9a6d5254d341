#include "core/router/channel.h"

#include "core/router/peer.h"

bool link_failure_needs_gate(const struct link_failure *failure)
{
    return failure->gate == GREETING_NO_GATE || failure->gate == GREETING_OTHER_VERSION;
}

void channel_enter(struct channel *channel, struct channel_list *list)
{
    channel_close(channel);
    channel->list = list;
    TAILQ_INSERT_TAIL(list, channel, next);
}

void channel_close(struct channel *channel)
{
    if (channel->list)
        TAILQ_REMOVE(channel->list, channel, next);
    *channel = (struct channel){.handler = channel->handler};
}

void channels_fail(struct channel_list *list, const struct link_failure *failure)
{
    /* Those that a handler opens anew stay. */
    struct channel_list failed = TAILQ_HEAD_INITIALIZER(failed);
    while (!TAILQ_EMPTY(list))
        channel_enter(TAILQ_FIRST(list), &failed);
    for (struct channel *channel = NULL; (channel = TAILQ_FIRST(&failed));) {
        channel_close(channel);
        channel->handler->on_down(channel, failure);
    }
}

void channel_renumber(struct channel *channel)
{
    channel->number = ++channel->peer->last_number;
}

struct evbuffer *channel_output(struct channel *channel)
{
    return link_output(channel->peer->link);
}

void channel_flush(struct channel *channel)
{
    link_flush(channel->peer->link);
}

void channel_send(struct channel *channel, enum frame_type type)
{
    frame_write_empty(channel_output(channel), type, channel->number);
    channel_flush(channel);
}
