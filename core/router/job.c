#include "core/router/job.h"

#include "core/base/map.h"
#include "core/base/text.h"
#include "core/request/advice.h"
#include "core/request/describe.h"
#include "core/router/course.h"
#include "core/router/password.h"
#include "core/router/run.h"
#include "core/router/upload.h"
#include "hostsdb/hostset.h"

#include <stdlib.h>
#include <string.h>

#define SUMMARY_SIZE 160
#define LABEL_SIZE 100

static void on_wake(evutil_socket_t, short, void *job)
{
    job_advance(job);
}

static void on_tick(evutil_socket_t, short, void *job)
{
    job_tick(job);
}

struct job *job_new(struct router *router, const char *id, struct strlist *names)
{
    struct job *job = xcalloc(1, sizeof(*job));
    job->router = router;
    job->id = xstrdup(id);
    job->hosts = hostset_fold(names);
    job->stream_limit = CAPTURE_LIMIT;
    job->wake = allocated(event_new(router->base, -1, 0, on_wake, job));
    job->tick = allocated(event_new(router->base, -1, EV_PERSIST, on_tick, job));
    job->run_count = names->count;
    job->runs = xcalloc(names->count, sizeof(*job->runs));
    for (size_t i = 0; i < names->count; i++)
        run_init(&job->runs[i], job, names->items[i]);
    free(names->items);
    *names = (struct strlist){};
    TAILQ_INSERT_TAIL(&router->jobs, job, next);
    map_put(router->jobs_by_id, id, job);
    return job;
}

static void note_literal_word(struct job *job, const struct step *step)
{
    const char *word = job->notes.count == 0 ? step_literal_shell_word(step) : NULL;
    if (!word)
        return;
    struct buf note = {};
    buf_puts(&note, "No shell expands or interprets ");
    text_quote(&note, word, strnlen(word, LABEL_SIZE));
    buf_puts(
        &note,
        ": it is passed literally. For a pipe send \"pipeline\"; for a glob, name the files or use find.");
    strlist_adopt(&job->notes, buf_take(&note));
}

void job_set_request(struct job *job, struct request *request, int source_fd)
{
    const struct request_fields *fields = request_fields(request);
    struct buf text = {};
    job->request = request;
    job->per_step = fields->per_step;
    job->time_limit = fields->time_limit;
    describe_request(&text, request, SUMMARY_SIZE);
    job->summary = buf_take(&text);
    job->step_count = fields->step_count;
    job->shapes = xcalloc(fields->step_count, sizeof(*job->shapes));
    for (size_t i = 0; i < fields->step_count; i++) {
        const struct step *step = &fields->steps[i];
        describe_step(&text, step, LABEL_SIZE);
        job->shapes[i] =
            (struct step_shape){buf_take(&text), step_result_stages(step), step->kind == STEP_REBOOT};
        note_literal_word(job, step);
        if (job->notes.count == 0 && !step->takes_secret && step_holds_marker(step))
            strlist_add(&job->notes,
                        "The request has no \"secret\", so " SECRET_MARKER " is written literally.");
        if (step->file.source.name)
            job->source = upload_open(source_fd, step->file.source.size);
    }
}

void job_drop_request(struct job *job)
{
    password_forget_job(job);
    approval_free(job->approval);
    upload_close(job->source);
    request_free(job->request);
    buf_free(&job->order);
    job->approval = NULL;
    job->source = NULL;
    job->request = NULL;
}

void job_free(struct job *job)
{
    FOR_EACH_RUN (run, job)
        run_free(run);
    job_drop_request(job);
    TAILQ_REMOVE(&job->router->jobs, job, next);
    map_remove(job->router->jobs_by_id, job->id);
    event_free(job->wake);
    event_free(job->tick);
    for (size_t i = 0; i < job->step_count; i++)
        free(job->shapes[i].label);
    strlist_free(&job->notes);
    free(job->shapes);
    free(job->runs);
    free(job->summary);
    free(job->hosts);
    free(job->id);
    free(job);
}

void job_wake(struct job *job)
{
    event_active(job->wake, 0, 0);
}

size_t job_active_runs(const struct job *job)
{
    size_t active = 0;
    for (enum run_state state = RUN_RUNNING; state < RUN_DONE; state++)
        active += job->in_state[state];
    return active;
}

const char *job_phase_name(const struct job *job)
{
    if (job->prompt || password_is_prompting(job))
        return "waiting";
    return job->phase == JOB_DONE ? "done" : job->phase == JOB_RUNNING ? "running" : "connecting";
}

struct tally job_tally(const struct job *job)
{
    struct tally tally = {};
    FOR_EACH_RUN (each, job) {
        const struct run *run = run_result(each);
        tally.done += run->state == RUN_DONE;
        tally.failed += run_failed(run);
        tally.skipped += run->state == RUN_DONE && run->outcome == OUTCOME_SKIPPED;
        tally.lost += run->state == RUN_DONE && run->outcome == OUTCOME_LOST;
        tally.started += run->leg_count > 0;
    }
    return tally;
}
