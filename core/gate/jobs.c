#include "core/gate/jobs.h"

#include "core/gate/spool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define MOST_JOBS 1024
#define MOST_RUNNING 200 /* each takes three or more of the usual 1,024 descriptors */
/* How long a gate stays for a result that it cannot spool. */
#define UNSPOOLED_MS ((int64_t)24 * 3600 * 1000)

struct started {
    TAILQ_ENTRY(started) entry;
    struct jobs *jobs;
    struct report *report;
    struct execution *execution; /* NULL once it has finished */
};

struct jobs {
    struct runtime *runtime;
    char gate[TOKEN_SIZE];
    void (*changed)(void *arg);
    void *arg;
    TAILQ_HEAD(started_list, started) all; /* newest first */
    size_t count;
    size_t running;
    struct history history;
    bool lost_track; /* of a job that may yet be asked for, so that the history proves nothing (C13) */
};

struct jobs *jobs_new(struct runtime *runtime, const char gate[TOKEN_SIZE], void (*changed)(void *arg),
                      void *arg)
{
    struct jobs *jobs = xcalloc(1, sizeof(*jobs));
    jobs->runtime = runtime;
    memcpy(jobs->gate, gate, TOKEN_SIZE);
    jobs->changed = changed;
    jobs->arg = arg;
    TAILQ_INIT(&jobs->all);
    return jobs;
}

/* A long job may have dropped out of the history, which must go on saying that it ran. */
static void forget(struct jobs *jobs, struct started *job)
{
    const char *token = report_name(job->report)->token;
    if (!report_is_released(job->report) && !history_has(&jobs->history, token))
        history_add(&jobs->history, token);
    TAILQ_REMOVE(&jobs->all, job, entry);
    jobs->count--;
    report_free(job->report);
    free(job);
}

void jobs_free(struct jobs *jobs, bool in_doubt)
{
    for (struct started *job = TAILQ_FIRST(&jobs->all), *next = NULL; job; job = next) {
        next = TAILQ_NEXT(job, entry);
        forget(jobs, job);
    }
    if (in_doubt && !jobs->lost_track)
        spool_write_history(jobs->runtime->spool, jobs->gate, &jobs->history);
    free(jobs);
}

static struct started *find_by_token(const struct jobs *jobs, const char *token)
{
    struct started *job = NULL;
    TAILQ_FOREACH (job, &jobs->all, entry)
        if (strcmp(report_name(job->report)->token, token) == 0)
            break;
    return job;
}

bool jobs_have_run(const struct jobs *jobs, const char *token)
{
    return history_has(&jobs->history, token) || find_by_token(jobs, token);
}

bool jobs_know_of(const struct jobs *jobs, const char *token)
{
    return !jobs->lost_track || find_by_token(jobs, token);
}

bool jobs_make_room(struct jobs *jobs)
{
    struct started *job = TAILQ_LAST(&jobs->all, started_list);
    for (struct started *newer = NULL; job && jobs->count >= MOST_JOBS; job = newer) {
        newer = TAILQ_PREV(job, started_list, entry);
        if (!job->execution && report_spool(job->report)) {
            jobs->lost_track = true;
            forget(jobs, job);
        }
    }
    return jobs->count < MOST_JOBS && jobs->running < MOST_RUNNING;
}

size_t jobs_running(const struct jobs *jobs)
{
    return jobs->running;
}

static void on_finished(void *arg)
{
    struct started *job = arg;
    execution_free(job->execution);
    job->execution = NULL;
    job->jobs->running--;
    job->jobs->changed(job->jobs->arg);
}

void jobs_start(struct jobs *jobs, struct approved approved, struct peer *link, uint32_t number)
{
    struct attach name;
    memcpy(name.gate, jobs->gate, TOKEN_SIZE);
    memcpy(name.token, approved.order.token, TOKEN_SIZE);
    history_add(&jobs->history, name.token);
    struct started *job = xcalloc(1, sizeof(*job));
    job->jobs = jobs;
    job->report = report_new(jobs->runtime, &name, link, number, approved.order.paced);
    TAILQ_INSERT_HEAD(&jobs->all, job, entry);
    jobs->count++;
    jobs->running++;
    job->execution = execution_start(jobs->runtime, approved, job->report, on_finished, job);
}

bool jobs_frame(struct jobs *jobs, struct peer *link, const struct frame *frame)
{
    struct started *job = NULL;
    TAILQ_FOREACH (job, &jobs->all, entry)
        if (report_link(job->report) == link && report_number(job->report) == frame->job)
            break;
    if (!job)
        return false;
    if (frame->type == FRAME_RELEASE) {
        report_release(job->report);
        if (job->execution)
            execution_detached(job->execution);
        else
            forget(jobs, job);
    } else if (job->execution) {
        execution_frame(job->execution, frame);
    }
    return true;
}

static void detach(struct started *job)
{
    report_detach(job->report);
    if (job->execution)
        execution_detached(job->execution);
}

void jobs_attach(struct jobs *jobs, const char *token, struct peer *link, uint32_t number)
{
    struct started *job = find_by_token(jobs, token);
    if (job && !report_is_released(job->report)) {
        if (report_link(job->report))
            detach(job);
        report_attach(job->report, link, number);
        if (job->execution)
            execution_attached(job->execution);
        return;
    }
    struct attach name;
    memcpy(name.gate, jobs->gate, TOKEN_SIZE);
    memcpy(name.token, token, TOKEN_SIZE);
    bool may_have_run = jobs->lost_track || jobs_have_run(jobs, token);
    if (!spool_replay(jobs->runtime->spool, &name, number, peer_output(link)))
        result_write(peer_output(link), number, may_have_run ? &result_not_kept : &result_never_started);
}

void jobs_link_drained(struct jobs *jobs, const struct peer *link)
{
    struct started *job = NULL;
    TAILQ_FOREACH (job, &jobs->all, entry)
        if (job->execution && report_link(job->report) == link)
            execution_resume(job->execution);
}

void jobs_link_ended(struct jobs *jobs, const struct peer *link)
{
    struct started *job = NULL;
    TAILQ_FOREACH (job, &jobs->all, entry)
        if (report_link(job->report) == link)
            detach(job);
}

size_t jobs_tidy(struct jobs *jobs)
{
    for (struct started *job = TAILQ_FIRST(&jobs->all), *next = NULL; job; job = next) {
        next = TAILQ_NEXT(job, entry);
        if (job->execution)
            continue;
        int64_t age = report_age_ms(job->report);
        if (report_link(job->report) && age > UNCOLLECTED_MS)
            report_spool(job->report);
        else if (!report_link(job->report) && (report_spool(job->report) || age > UNSPOOLED_MS))
            forget(jobs, job);
    }
    return jobs->count;
}
