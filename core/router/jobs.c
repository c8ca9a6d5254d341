#include "core/router/jobs.h"

#include "core/base/map.h"
#include "core/router/journal.h"

#include <unistd.h>

#define UNFINISHED_PER_CLIENT 128
#define UNFINISHED_IN_ALL 512
#define KEPT_MS (3600L * 1000)
#define KEPT_JOBS 256
#define KEPT_RUNS 2048
#define ALWAYS_KEPT_JOBS 8

bool job_is_visible(const struct job *job, const struct client *client)
{
    return client->asker.uid == job->asker.uid || client->asker.uid == geteuid();
}

struct job *jobs_find(struct client *client, const char *id)
{
    struct job *job = map_get(client->router->jobs_by_id, id);
    if (!job)
        job = journal_load(client->router, id);
    return job && job_is_visible(job, client) ? job : NULL;
}

bool jobs_have_room(const struct client *client, struct problem *problem)
{
    size_t unfinished = 0;
    size_t own = 0;
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &client->router->jobs, next) {
        unfinished += job->phase != JOB_DONE;
        own += job->phase != JOB_DONE && job->owner == client;
    }
    /* A client with nothing under way always gets a turn; there are only so many clients. */
    if (own < UNFINISHED_PER_CLIENT &&
        (unfinished < UNFINISHED_IN_ALL || (own == 0 && unfinished < 2UL * UNFINISHED_IN_ALL)))
        return true;
    return fail(problem,
                "too many requests are under way (the limit is %d for a client, and %d in all); batch "
                "commands into \"steps\", and send this again once some have ended",
                UNFINISHED_PER_CLIENT, UNFINISHED_IN_ALL);
}

/* One that no client has had may go too, as the journal and its hosts still keep it. */
static bool may_free(const struct job *job)
{
    return job->phase == JOB_DONE && job->drafts == 0 && job->released == job->delivered;
}

void jobs_trim(struct router *router)
{
    size_t jobs = 0;
    size_t runs = 0;
    int64_t now = now_ms();
    struct job *earlier = NULL;
    for (struct job *job = TAILQ_LAST(&router->jobs, job_list); job; job = earlier) {
        earlier = TAILQ_PREV(job, job_list, next);
        if (!may_free(job))
            continue;
        jobs++;
        runs += job->run_count;
        bool crowded = jobs > KEPT_JOBS || (jobs > ALWAYS_KEPT_JOBS && runs > KEPT_RUNS);
        if (crowded || now - job->ended_ms > KEPT_MS)
            job_free(job);
    }
}

bool jobs_drop_oldest_output(struct router *router)
{
    struct job *job = NULL;
    TAILQ_FOREACH (job, &router->jobs, next) {
        if (may_free(job) && job->released && job->kept_output > 0) {
            job_free(job);
            return true;
        }
    }
    return false;
}
