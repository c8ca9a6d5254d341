/* The router's end of a link to one gate: its greeting, pings, grants and reconnection. No gate is trusted.
 */
#pragma once

#include "core/router/state.h"
#include "core/wire/greeting.h"
#include "transport/link.h"

struct channel;
TAILQ_HEAD(channel_list, channel);

struct link_failure {
    enum outcome outcome; /* one that says that nothing ran */
    enum greeting
        gate; /* NO_GATE and OTHER_VERSION can be mended by installing; GARBAGE broke the protocol */
    const char *message;
};

/* A handler may close or reopen its own channel, and no other. */
struct channel_handler {
    void (*on_up)(struct channel *channel);
    /* The channel is closed by then. */
    void (*on_down)(struct channel *channel, const struct link_failure *failure);
    /* Returns false, with a problem, if the frame breaks the protocol; that ends the link. */
    bool (*on_frame)(struct channel *channel, const struct frame *frame, struct problem *problem);
    void (*on_drained)(struct channel *channel);
};

/* One job's use of a link. */
struct channel {
    TAILQ_ENTRY(channel) next;
    const struct channel_handler *handler;
    struct channel_list *list; /* NULL while closed */
    struct peer *peer;         /* NULL until its name has been looked up */
    uint32_t number;           /* the job's on this link; 0 until it has one */
};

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

/* These are for a channel whose link is up. The first gives it a new job number. */
void channel_renumber(struct channel *channel);
struct evbuffer *channel_output(struct channel *channel);
void channel_flush(struct channel *channel);
void channel_send(struct channel *channel, enum frame_type type);

void channel_enter(struct channel *channel, struct channel_list *list);
/* Does nothing to a closed one. */
void channel_close(struct channel *channel);
/* Closes each channel of the list and calls its on_down. */
void channels_fail(struct channel_list *list, const struct link_failure *failure);
