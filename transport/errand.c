#include "transport/errand.h"

#include "core/base/clock.h"
#include "core/base/mem.h"
#include "core/base/workers.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#define LAST_WAIT_MS 300

static const unsigned pool_threads[POOL_COUNT] = {[POOL_COMPUTE] = 4, [POOL_DNS] = 32, [POOL_AGENT] = 4};

struct errand {
    LIST_ENTRY(errand) peers;
    const struct errand_kind *kind;
    void *arg;
    atomic_bool abandoned;
    atomic_bool finished;
};

struct errands {
    struct workers *pools[POOL_COUNT];
    LIST_HEAD(, errand) running;
};

struct errands *errands_new(struct event_base *base)
{
    struct errands *errands = xcalloc(1, sizeof(*errands));
    for (size_t pool = 0; pool < POOL_COUNT; pool++)
        errands->pools[pool] = workers_new(base, pool_threads[pool]);
    return errands;
}

static void work(void *arg)
{
    struct errand *errand = arg;
    if (!errand->abandoned)
        errand->kind->work(errand->arg);
    errand->finished = true;
}

static void conclude(void *arg)
{
    struct errand *errand = arg;
    void (*last_call)(void *arg) = errand->abandoned ? errand->kind->discard : errand->kind->done;
    void *owner = errand->arg;
    LIST_REMOVE(errand, peers);
    free(errand);
    last_call(owner);
}

void errands_free(struct errands *errands)
{
    /* A thread must not be inside libssh when the process runs its exit handlers. */
    int64_t deadline = now_ms() + LAST_WAIT_MS;
    struct errand *next = NULL;
    for (struct errand *errand = LIST_FIRST(&errands->running); errand; errand = next) {
        next = LIST_NEXT(errand, peers);
        while (!errand->finished && now_ms() < deadline)
            usleep(1000);
        if (errand->finished)
            conclude(errand);
    }
    for (size_t pool = 0; pool < POOL_COUNT; pool++)
        workers_stop(errands->pools[pool]);
    free(errands);
}

struct errand *errand_run(struct errands *errands, const struct errand_kind *kind, void *arg)
{
    struct errand *errand = xcalloc(1, sizeof(*errand));
    errand->kind = kind;
    errand->arg = arg;
    LIST_INSERT_HEAD(&errands->running, errand, peers);
    workers_run(errands->pools[kind->pool], work, conclude, errand);
    return errand;
}

void errand_abandon(struct errand *errand)
{
    errand->abandoned = true;
}
