#include "core/router/output.h"

#include "core/router/jobs.h"
#include "core/router/waiter.h"

#include <stdlib.h>
#include <string.h>

#define KEPT_IN_ALL (256 * MIB)
#define SMALLEST_LIMIT 64
#define STREAMED_LIMIT MIB
#define CREDIT_AT MIB

static size_t stream_count(const struct run *run, size_t step)
{
    return 1 + run->job->shapes[step].stages;
}

const struct stream *output_stream(const struct run *run, size_t step, size_t stream)
{
    static const struct stream empty = {};
    return run->steps[step].streams ? &run->steps[step].streams[stream] : &empty;
}

size_t output_ended_steps(const struct run *run)
{
    return run->step_count > 0 && !run->steps[run->step_count - 1].ended ? run->step_count - 1
                                                                         : run->step_count;
}

static void recount(struct job *job, size_t before, const struct capture *capture)
{
    job->kept_output += capture_kept(capture) - before;
    job->router->kept_output += capture_kept(capture) - before;
}

/* Hosts that differ only in what is dropped must not fold, so a stream past the limit is hashed. */
static void fit_to_limit(const struct job *job, struct stream *stream, bool is_about_to_lose)
{
    struct capture *capture = &stream->capture;
    if (job->run_count > 1 && !stream->digest && (is_about_to_lose || capture->total > job->stream_limit)) {
        stream->digest = xcalloc(1, sizeof(*stream->digest));
        sha256_init(stream->digest);
        const char *data = NULL;
        size_t length = 0;
        for (uint64_t offset = 0; (length = capture_run(capture, &offset, &data)) > 0; offset += length)
            sha256_update(stream->digest, length, (const uint8_t *)data);
    }
    capture_shrink(capture, job->stream_limit);
}

int output_compare(const struct stream *one, const struct stream *other)
{
    int order = capture_compare(&one->capture, &other->capture);
    if (order != 0 || !one->digest || !other->digest)
        return order;
    char hex[2][SHA256_HEX_SIZE];
    struct sha256_ctx so_far[2] = {*one->digest, *other->digest};
    sha256_finish_hex(hex[0], &so_far[0]);
    sha256_finish_hex(hex[1], &so_far[1]);
    return strcmp(hex[0], hex[1]);
}

/* Cuts the job's streams to its limit until the router keeps at most `enough`. Returns the largest size. */
static size_t shrink_streams(struct job *job, size_t enough)
{
    size_t largest = 0;
    FOR_EACH_RUN (run, job) {
        for (size_t step = 0; step < run->step_count; step++) {
            for (size_t i = 0; run->steps[step].streams && i < stream_count(run, step); i++) {
                struct capture *capture = &run->steps[step].streams[i].capture;
                size_t before = capture_kept(capture);
                if (job->router->kept_output > enough)
                    fit_to_limit(job, &run->steps[step].streams[i], false);
                recount(job, before, capture);
                largest = MAX(largest, capture_kept(capture));
            }
        }
    }
    return largest;
}

void output_even_out(struct job *job)
{
    if (job->stream_limit < CAPTURE_LIMIT && job->drafts == 0)
        shrink_streams(job, 0);
}

/* A job whose reply is on its way is spared while another can give way, as that reply states its sizes. */
static struct job *job_to_shrink(struct router *router)
{
    struct job *chosen = NULL;
    size_t heaviest = 0;
    struct job *job = NULL;
    TAILQ_FOREACH (job, &router->jobs, next) {
        size_t weight = job->drafts > 0 && job->phase == JOB_DONE ? 0 : job->kept_output;
        if (job->stream_limit > SMALLEST_LIMIT && weight > heaviest) {
            chosen = job;
            heaviest = weight;
        }
    }
    return chosen;
}

static void make_room(struct router *router)
{
    while (router->kept_output > KEPT_IN_ALL && jobs_drop_oldest_output(router))
        continue;
    for (struct job *job = NULL; router->kept_output > KEPT_IN_ALL && (job = job_to_shrink(router));) {
        size_t largest = shrink_streams(job, KEPT_IN_ALL);
        if (router->kept_output > KEPT_IN_ALL)
            job->stream_limit = MAX(MIN(largest, job->stream_limit) / 4 * 3, SMALLEST_LIMIT);
    }
}

static struct step_result *begin_step(struct run *run, size_t step)
{
    if (step == run->step_count) {
        run->steps = xreallocarray(run->steps, ++run->step_count, sizeof(*run->steps));
        run->steps[step] = (struct step_result){};
    }
    return &run->steps[step];
}

static struct stream *open_stream(struct run *run, const struct frame *frame)
{
    struct step_result *step = begin_step(run, frame->step);
    if (!step->streams) {
        step->streams = xcalloc(stream_count(run, frame->step), sizeof(*step->streams));
        for (size_t i = 0; i < stream_count(run, frame->step); i++)
            step->streams[i].capture.limit = run->job->stream_limit;
    }
    return &step->streams[frame->stream];
}

/* `data` is NULL for bytes that the gate did not keep. */
static void advance_stream(struct run *run, const struct frame *frame, const char *data, uint64_t length)
{
    struct job *job = run->job;
    struct stream *stream = open_stream(run, frame);
    struct capture *capture = &stream->capture;
    uint64_t known = MIN(capture->total - stream->position, length);
    size_t before = capture_kept(capture);
    stream->position += length;
    if (known == length)
        return;
    /* Output that a client takes as it comes, and that cannot be kept whole, is not worth a large ring. */
    if (job->streamer && capture->total > CAPTURE_LIMIT)
        capture_shrink(capture, STREAMED_LIMIT);
    fit_to_limit(job, stream, !data || stream->position > job->stream_limit);
    if (data && stream->digest)
        sha256_update(stream->digest, (size_t)(length - known), (const uint8_t *)data + known);
    if (data)
        capture_add(capture, data + known, (size_t)(length - known));
    else
        capture_skip(capture, length - known);
    recount(job, before, capture);
    if (job->streamer &&
        (!data || !waiter_stream(job->streamer, frame->stream > 0, data + known, (size_t)(length - known))))
        stream->interrupted = true;
    make_room(job->router);
}

void output_give_credit(struct run *run)
{
    const struct waiter *streamer = run->job->streamer;
    if (run->state != RUN_RUNNING || run->uncredited < CREDIT_AT || (streamer && !waiter_has_room(streamer)))
        return;
    frame_write_count(channel_output(&run->channel),
                      (struct frame){.type = FRAME_CREDIT, .job = run->channel.number}, run->uncredited);
    channel_flush(&run->channel);
    run->uncredited = 0;
}

static bool take_step_end(struct run *run, const struct frame *frame, struct problem *problem)
{
    struct step_end end;
    if (!step_end_read(frame, &end, problem))
        return false;
    if (end.stage_count != run->job->shapes[frame->step].stages) {
        step_end_free(&end);
        return fail(problem, "exit codes for other commands");
    }
    struct step_result *step = begin_step(run, frame->step);
    step_end_free(&step->end);
    step->end = end;
    step->ended = true;
    return true;
}

bool output_take(struct run *run, const struct frame *frame, struct problem *problem)
{
    if (frame->step >= run->job->step_count || frame->step > output_ended_steps(run) ||
        frame->stream >= stream_count(run, frame->step))
        return fail(problem, "output of a step that is not running");
    if (frame->type == FRAME_STEP_END)
        return take_step_end(run, frame, problem);
    uint64_t length = frame->length;
    if (frame->type == FRAME_GAP &&
        (!frame_read_count(frame, &length) || open_stream(run, frame)->position + length > FRAME_COUNT_LIMIT))
        return fail(problem, "an impossible size");
    advance_stream(run, frame, frame->type == FRAME_GAP ? NULL : frame->payload, length);
    if (run->job->paced) {
        run->uncredited += frame->length;
        output_give_credit(run);
    }
    return true;
}

void output_rewind(struct run *run)
{
    run->uncredited = 0;
    for (size_t step = 0; step < run->step_count; step++)
        for (size_t i = 0; run->steps[step].streams && i < stream_count(run, step); i++)
            run->steps[step].streams[i].position = 0;
}

void output_fail_step(struct run *run, size_t step, const char *message)
{
    struct step_result *result = begin_step(run, step);
    result->ended = true;
    result->end = step_end_not_started(run->job->shapes[step].stages, message);
}

void output_free(struct run *run)
{
    for (size_t step = 0; step < run->step_count; step++) {
        for (size_t i = 0; run->steps[step].streams && i < stream_count(run, step); i++) {
            struct capture *capture = &run->steps[step].streams[i].capture;
            size_t before = capture_kept(capture);
            capture_free(capture);
            free(run->steps[step].streams[i].digest);
            recount(run->job, before, capture);
        }
        free(run->steps[step].streams);
        step_end_free(&run->steps[step].end);
    }
    free(run->steps);
}
