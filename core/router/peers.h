/* From host names to peers: one peer for all the names that share a link key. */
#pragma once

#include "core/router/peer.h"

struct peers *peers_new(struct router *router);
void peers_free(struct peers *peers);

/* Joins the channel to the name's peer. Only on_up can be called before this returns. */
void peers_connect(struct peers *peers, const char *name, struct channel *channel);
/* The peer that the name led to when it was last looked up, or NULL. */
struct peer *peers_find(struct peers *peers, const char *name);
/* Closes the link, and does not reconnect. */
void peers_remove(struct peers *peers, struct peer *peer);
/* Has every name looked up again at its next use. */
void peers_forget_names(struct peers *peers);
void peers_each(struct peers *peers, void (*visit)(struct peer *peer, void *arg), void *arg);
/*
 * Visits each peer with the index of each name that has ever led to it, in any spelling. `visit` may remove
 * the peer, and returns whether it is still there.
 */
void peers_each_named(struct peers *peers, const struct strlist *names,
                      bool (*visit)(struct peer *peer, size_t index, void *arg), void *arg);
