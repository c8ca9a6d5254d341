/* The router's end of a link to one gate, which it distrusts: greeting, pings, grants and reconnection. */
#pragma once

#include "core/router/channel.h"
#include "core/router/state.h"
#include "transport/link.h"

enum peer_state {
    PEER_DOWN,
    PEER_CONNECTING,
    PEER_UP,
};

struct peer {
    struct router *router;
    struct route *route;
    struct strlist names; /* that are known to lead here, in order of first use */
    enum peer_state state;
    struct link *link;
    bool greeted;
    struct hello hello; /* while up */
    struct channel_list channels;
    uint32_t last_number;
    uint32_t *grants; /* the sessions that its gate has granted; the gate's own list decides */
    size_t grant_count;

    struct event *timer;
    unsigned silent_pings;
    int64_t attempt_ms;
    unsigned retries_left;
    bool slow;     /* the last attempt took long to fail */
    char *failure; /* why it went down */
};

/* Takes over the route. */
struct peer *peer_new(struct router *router, struct route *route);
/* Calls on_up at once if the link is up, and otherwise connects. */
void peer_join(struct peer *peer, struct channel *channel);
/* Sends what is waiting, closes the link and tells the channels. */
void peer_free(struct peer *peer, const char *why);

/* A host that was slow to fail gets a moment to answer, and no more, while other hosts are ready. */
bool peer_is_worth_waiting_for(const struct peer *peer);
/* Bulk data that the link took is a sign of life, as pings queue behind it. */
void peer_saw_progress(struct peer *peer);

bool peer_has_grant(const struct peer *peer, uint32_t session);
void peer_add_grant(struct peer *peer, uint32_t session);
/* Session 0 stands for all. */
void peer_revoke(struct peer *peer, uint32_t session);
/* Has the host drop what it keeps of a job from an earlier link. */
void peer_release_old_job(struct peer *peer, const struct attach *job);
