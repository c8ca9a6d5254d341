/* The socket of an SSH agent, and the messages on it: each is a length, a type byte and the rest. */
#pragma once

#include "core/base/buf.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

enum agent_message_type {
    AGENT_FAILURE = 5,
    AGENT_LIST = 11,
    AGENT_LISTING = 12,
    AGENT_SIGN = 13,
};

/* A socket that does not block, or -1. Accepts NULL. */
int connect_to_agent(const char *path);
/* Moves the next message, if all of it has come, into the empty `message`. False if its length is absurd. */
bool agent_message_take(struct evbuffer *input, struct buf *message);
/* Frees the message. */
void agent_message_send(struct bufferevent *to, struct buf *message);
