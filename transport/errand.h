/* Work on another thread, for an owner that may go away before it is done. */
#pragma once

#include <event2/event.h>

/* Each has threads of its own, so that a frozen agent or name server holds up only those who need it. */
enum errand_pool {
    POOL_COMPUTE,
    POOL_DNS,
    POOL_AGENT,
    POOL_COUNT,
};

struct errand_kind {
    enum errand_pool pool;
    void (*work)(void *arg);    /* on a thread */
    void (*done)(void *arg);    /* on the loop; the errand is gone by then */
    void (*discard)(void *arg); /* on the loop, in place of `done`, after errand_abandon */
};

struct errands;
struct errand;

struct errands *errands_new(struct event_base *base);
/* All must have been abandoned. Gives those that still run a moment to end. */
void errands_free(struct errands *errands);

struct errand *errand_run(struct errands *errands, const struct errand_kind *kind, void *arg);
/* Work that has not begun is skipped. */
void errand_abandon(struct errand *errand);
