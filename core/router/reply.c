#include "core/router/reply.h"

#include "core/base/version.h"
#include "core/router/fold.h"
#include "core/router/output.h"
#include "core/router/run.h"

#include <stdlib.h>
#include <string.h>

struct writer {
    struct draft *draft;
    bool folded;
    bool streamed;
    size_t share;        /* of a folded reply's output, for each stream */
    uint64_t offsets[2]; /* for paging: stdout and stderr of the steps so far */
};

static void write_excerpt(struct writer *writer, const char *key, const struct capture *capture,
                          uint64_t *offset)
{
    struct draft *draft = writer->draft;
    uint64_t dropped = writer->streamed ? 0 : capture->total - capture_kept(capture);
    size_t head = (size_t)MIN(capture->total, writer->share);
    size_t tail = 0;
    if (head < capture->total || dropped > 0) {
        head = MIN(writer->share / 2, dropped > 0 ? capture->head.len : head);
        tail = MIN(writer->share - head, dropped > 0 ? capture->tail.len : writer->share);
    }
    draft_open(draft, key, '{');
    draft_number(draft, "size", capture->total);
    draft_number(draft, "offset", *offset);
    draft_number(draft, "dropped", dropped);
    draft_output(draft, "head", capture, 0, head);
    draft_output(draft, "tail", capture, capture->total - tail, capture->total);
    draft_close(draft, '}');
    *offset += capture->total;
}

static void write_stream(struct writer *writer, const struct run *run, size_t step, size_t index)
{
    const struct stream *stream = output_stream(run, step, index);
    const struct capture *capture = &stream->capture;
    const char *key = index == 0 ? "stdout" : "stderr";
    if (writer->folded)
        write_excerpt(writer, key, capture, &writer->offsets[index > 0]);
    else
        draft_output(writer->draft, key, capture, 0, writer->streamed ? 0 : capture->total);
    if (writer->streamed ? stream->interrupted : capture_kept(capture) < capture->total)
        draft_bool(writer->draft, index == 0 ? "stdout_truncated" : "stderr_truncated", true);
}

static void write_step(struct writer *writer, const struct run *run, size_t step)
{
    struct draft *draft = writer->draft;
    const struct step_result *result = &run->steps[step];
    const struct step_end *end = &result->end;
    if (writer->folded && result->ended)
        draft_number(draft, "exit_code", (uint64_t)pipeline_exit_code(end->stages, end->stage_count));
    draft_open(draft, "stages", '[');
    for (size_t i = 0; i < run->job->shapes[step].stages; i++) {
        draft_open(draft, NULL, '{');
        if (result->ended)
            draft_number(draft, "exit_code", (uint64_t)end->stages[i].exit_code);
        if (end->stages[i].signal != 0)
            draft_number(draft, "signal", (uint64_t)end->stages[i].signal);
        write_stream(writer, run, step, 1 + i);
        draft_close(draft, '}');
    }
    draft_close(draft, ']');
    write_stream(writer, run, step, 0);
    if (end->file_state != FILE_NONE) {
        draft_open(draft, "file", '{');
        draft_string(draft, "state", file_state_name(end->file_state));
        draft_string(draft, "path", end->file_path);
        draft_number(draft, "size", end->file_size);
        draft_close(draft, '}');
    }
}

static void write_steps(struct writer *writer, const struct run *run)
{
    struct draft *draft = writer->draft;
    writer->offsets[0] = writer->offsets[1] = 0;
    if (!writer->folded && !run->job->per_step) {
        if (run->step_count > 0)
            write_step(writer, run, 0);
        return;
    }
    draft_open(draft, "steps", '[');
    for (size_t step = 0; step < run->step_count; step++) {
        draft_open(draft, NULL, '{');
        write_step(writer, run, step);
        if (run->steps[step].end.not_started)
            draft_string(draft, "cause", outcome_cause(OUTCOME_NOT_STARTED));
        draft_string(draft, "message", run->steps[step].end.message);
        draft_close(draft, '}');
    }
    draft_close(draft, ']');
}

static void write_outcome(struct draft *draft, enum outcome outcome, const char *message)
{
    draft_string(draft, "status", outcome_status(outcome));
    draft_string(draft, "cause", outcome_cause(outcome));
    draft_string(draft, "message", message);
}

static void write_status(struct draft *draft, const struct run *run)
{
    if (run->state == RUN_DONE)
        write_outcome(draft, run->outcome, run->message);
    else
        draft_string(draft, "status", "pending");
}

/* A set gets a cause only if that is true of every host. */
static void write_job_status(struct draft *draft, const struct job *job)
{
    if (job->phase != JOB_DONE) {
        draft_string(draft, "status", "pending");
        return;
    }
    const struct run *first = run_result(&job->runs[0]);
    const struct run *unanswered = NULL;
    size_t like_first = 0;
    size_t same_words = 0;
    size_t ran = 0;
    FOR_EACH_RUN (each, job) {
        const struct run *run = run_result(each);
        like_first += run->outcome == first->outcome;
        same_words += run->message && first->message && strcmp(run->message, first->message) == 0;
        ran += run->outcome == OUTCOME_OK;
        if (run->outcome == OUTCOME_DENIED || run->outcome == OUTCOME_TIMEOUT)
            unanswered = run;
    }
    if (like_first == job->run_count) {
        const char *pointer = first->outcome == OUTCOME_OK ? NULL : "each host's result says why";
        write_outcome(draft, first->outcome, same_words == job->run_count ? first->message : pointer);
    } else if (unanswered && !job->has_started) {
        write_outcome(draft, unanswered->outcome, unanswered->message);
    } else {
        struct problem words;
        problem_set(&words, "it ran to its end on %zu of %zu hosts; each host's result says more", ran,
                    job->run_count);
        draft_string(draft, "status", "error");
        draft_string(draft, "message", words.text);
    }
}

static uint64_t output_within(const struct group *groups, size_t count, size_t share)
{
    uint64_t sum = 0;
    for (const struct group *group = groups; group < groups + count; group++) {
        const struct run *run = group->first;
        for (size_t step = 0; step < run->step_count; step++)
            for (size_t i = 0; i <= run->job->shapes[step].stages; i++)
                sum += MIN(capture_kept(&output_stream(run, step, i)->capture), share);
    }
    return sum;
}

/* The largest share that fits the budget: short streams stay whole, and long ones divide the rest. */
static size_t fair_share(const struct group *groups, size_t count, size_t budget)
{
    size_t fits = output_within(groups, count, budget) <= budget ? budget : 0;
    for (size_t too_much = budget; too_much - fits > 1;) {
        size_t middle = fits + (too_much - fits) / 2;
        *(output_within(groups, count, middle) <= budget ? &fits : &too_much) = middle;
    }
    return fits;
}

static void write_group(struct writer *writer, const struct group *group)
{
    struct draft *draft = writer->draft;
    const struct run *run = group->first;
    char *hosts = group_hosts(group);
    draft_open(draft, NULL, '{');
    draft_string(draft, "hosts", hosts);
    draft_string(draft, "first", group->names.items[0]);
    draft_number(draft, "count", group->names.count);
    draft_bool(draft, "failed", run_failed(run));
    write_status(draft, run);
    if (run->state == RUN_DONE && run->outcome == OUTCOME_OK)
        draft_number(draft, "exit_code", (uint64_t)run_exit_code(run));
    write_steps(writer, run);
    draft_close(draft, '}');
    free(hosts);
}

static void write_folded(struct writer *writer, const struct job *job, size_t budget)
{
    struct draft *draft = writer->draft;
    struct tally tally = job_tally(job);
    draft_number(draft, "total", job->run_count);
    draft_number(draft, "done", tally.done);
    draft_number(draft, "failed", tally.failed);
    draft_open(draft, "labels", '[');
    for (size_t i = 0; i < job->step_count; i++)
        draft_string(draft, NULL, job->shapes[i].label);
    draft_close(draft, ']');

    size_t count = 0;
    struct group *groups = fold_groups(job, compare_results, &count);
    writer->share = writer->streamed ? 0 : fair_share(groups, count, budget);
    draft_open(draft, "groups", '[');
    for (size_t i = 0; i < count; i++)
        write_group(writer, &groups[i]);
    draft_close(draft, ']');
    groups_free(groups, count);
}

static void write_per_host(struct writer *writer, const struct job *job)
{
    draft_open(writer->draft, "results", '{');
    FOR_EACH_RUN (run, job) {
        draft_open(writer->draft, run->name, '{');
        write_status(writer->draft, run_result(run));
        write_steps(writer, run_result(run));
        draft_close(writer->draft, '}');
    }
    draft_close(writer->draft, '}');
}

void reply_draft(struct draft *draft, const struct job *job, const char *id, size_t fold, bool streamed)
{
    struct writer writer = {.draft = draft, .folded = fold > 0, .streamed = streamed};
    draft_open(draft, NULL, '{');
    draft_string(draft, "id", id);
    write_job_status(draft, job);
    if (writer.folded || job->phase != JOB_DONE) {
        draft_string(draft, "job", job->id);
        draft_string(draft, "phase", job_phase_name(job));
    }
    if (writer.folded)
        write_folded(&writer, job, fold);
    else if (job->per_host)
        write_per_host(&writer, job);
    else
        write_steps(&writer, &job->runs[0]);
    if (streamed)
        draft_bool(draft, "streamed", true);
    if (job->notes.count > 0) {
        draft_open(draft, "notes", '[');
        for (size_t i = 0; i < job->notes.count; i++)
            draft_string(draft, NULL, job->notes.items[i]);
        draft_close(draft, ']');
    }
    draft_string(draft, "version", FLEETGATE_VERSION);
    draft_close(draft, '}');
}
