/* One job's use of a link. It waits in the list of a name's lookup, and then in that of its peer. */
#pragma once

#include "core/request/outcome.h"
#include "core/wire/frame.h"
#include "core/wire/greeting.h"

#include <sys/queue.h>

struct channel;
TAILQ_HEAD(channel_list, channel);

struct link_failure {
    enum outcome outcome; /* one that says that nothing ran */
    enum greeting gate;
    const char *message;
};

/* Whether installing the gate would mend it. */
bool link_failure_needs_gate(const struct link_failure *failure);

/* A handler may close or reopen its own channel, and no other. */
struct channel_handler {
    void (*on_up)(struct channel *channel);
    /* The channel is closed by then. */
    void (*on_down)(struct channel *channel, const struct link_failure *failure);
    /* Returns false, with a problem, if the frame breaks the protocol; that ends the link. */
    bool (*on_frame)(struct channel *channel, const struct frame *frame, struct problem *problem);
    void (*on_drained)(struct channel *channel);
};

struct channel {
    TAILQ_ENTRY(channel) next;
    const struct channel_handler *handler;
    struct channel_list *list; /* NULL while closed */
    struct peer *peer;         /* NULL until its name has been looked up */
    uint32_t number;           /* the job's on this link; 0 until it has one */
};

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
