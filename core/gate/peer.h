/* A connection that carries frames: the link to the router, or one between two gates. */
#pragma once

#include "core/wire/frame.h"

#include <event2/event.h>

struct peer;

struct peer_handler {
    void (*frame)(void *arg, struct peer *peer, const struct frame *frame);
    /* It is no longer full. */
    void (*drained)(void *arg, struct peer *peer);
    /* Never from inside a peer_* call or another handler, and the only one that may free the peer. */
    void (*ended)(void *arg, struct peer *peer);
};

/* Takes over both descriptors. */
struct peer *peer_new(struct event_base *base, int input, int output, const struct peer_handler *handler,
                      void *arg);
void peer_free(struct peer *peer);

/* What is added in one turn of the loop leaves in one write. */
struct evbuffer *peer_output(struct peer *peer) NEVER_NULL;
/* As frame_write, but spares a large frame the copy where it can. */
void peer_send(struct peer *peer, const struct frame *frame);
/* Writes what it can now. */
void peer_flush(struct peer *peer);
bool peer_is_full(const struct peer *peer);

void peer_listen(struct peer *peer, bool listening);
/* Handles no more frames. `ended` follows. */
void peer_end(struct peer *peer);
int64_t peer_silent_ms(const struct peer *peer);
