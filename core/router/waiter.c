#include "core/router/waiter.h"

#include "core/router/output.h"
#include "core/router/reply.h"
#include "core/router/upload.h"

#include <stdlib.h>
#include <string.h>

#define ROOMY_BACKLOG MIB
#define LARGEST_BACKLOG (48 * MIB)

struct progress {
    const char *phase;
    size_t done;
    uint64_t sent;
};

struct waiter {
    LIST_ENTRY(waiter) of_job;
    LIST_ENTRY(waiter) of_client;
    struct client *client;
    struct job *job;
    char *id;
    struct reply_options options;
    struct event *deadline;
    struct progress reported;
};

static void waiter_free(struct waiter *waiter)
{
    struct job *job = waiter->job;
    LIST_REMOVE(waiter, of_job);
    LIST_REMOVE(waiter, of_client);
    waiter->client->owed--;
    if (job->streamer == waiter) {
        job->streamer = NULL;
        waiter->client->streams--;
        output_give_credit(&job->runs[0]);
    }
    if (waiter->deadline)
        event_free(waiter->deadline);
    free(waiter->id);
    free(waiter);
}

static void on_interim_reply_gone(void *arg, bool)
{
    struct job *job = arg;
    job->drafts--;
}

static void on_final_reply_gone(void *arg, bool whole)
{
    struct job *job = arg;
    job->drafts--;
    job->delivered |= whole;
    job_wake(job);
}

static void answer(struct waiter *waiter)
{
    struct job *job = waiter->job;
    bool is_final = job->phase == JOB_DONE && job_tally(job).lost == 0;
    struct draft draft = {.on_free = is_final ? on_final_reply_gone : on_interim_reply_gone, .arg = job};
    output_even_out(job);
    reply_draft(&draft, job, waiter->id, waiter->options.fold, job->streamer == waiter);
    job->drafts++;
    client_send_draft(waiter->client, &draft);
    waiter_free(waiter);
}

static void on_deadline(evutil_socket_t, short, void *waiter)
{
    answer(waiter);
}

void waiter_add(struct client *client, struct job *job, const struct request_fields *request, bool streams)
{
    struct waiter *waiter = xcalloc(1, sizeof(*waiter));
    *waiter =
        (struct waiter){.client = client, .job = job, .id = xstrdup(request->id), .options = request->reply};
    LIST_INSERT_HEAD(&job->waiters, waiter, of_job);
    LIST_INSERT_HEAD(&client->waiters, waiter, of_client);
    client->owed++;
    if (streams) {
        job->streamer = waiter;
        client->streams++;
    }
    if (job->phase == JOB_DONE) {
        answer(waiter);
    } else if (request->reply.within_ms >= 0) {
        waiter->deadline = allocated(evtimer_new(job->router->base, on_deadline, waiter));
        timer_start(waiter->deadline, request->reply.within_ms);
    }
}

void waiters_answer(struct job *job)
{
    struct waiter *next = NULL;
    for (struct waiter *waiter = LIST_FIRST(&job->waiters); waiter; waiter = next) {
        next = LIST_NEXT(waiter, of_job);
        answer(waiter);
    }
}

static json_object *event_line(const char *id, const char *event)
{
    json_object *line = js_object();
    js_set_string(line, "id", id);
    js_set_string(line, "event", event);
    return line;
}

static void report_progress(struct waiter *waiter)
{
    const struct job *job = waiter->job;
    struct tally tally = job_tally(job);
    struct progress now = {.phase = job_phase_name(job), .done = tally.done};
    uint64_t to_send = 0;
    upload_progress(job, &now.sent, &to_send);
    const struct progress *before = &waiter->reported;
    if (before->phase && strcmp(before->phase, now.phase) == 0 && before->done == now.done &&
        before->sent == now.sent)
        return;
    waiter->reported = now;
    json_object *line = event_line(waiter->id, "progress");
    js_set_string(line, "phase", now.phase);
    js_set_int(line, "total", (int64_t)job->run_count);
    js_set_int(line, "done", (int64_t)tally.done);
    js_set_int(line, "failed", (int64_t)tally.failed);
    js_set_int(line, "sent", (int64_t)now.sent);
    js_set_int(line, "to_send", (int64_t)to_send);
    client_send_line(waiter->client, line, NULL, 0);
}

void waiters_report_progress(struct job *job)
{
    struct waiter *waiter = NULL;
    LIST_FOREACH (waiter, &job->waiters, of_job)
        if (waiter->options.progress && waiter_has_room(waiter))
            report_progress(waiter);
}

void waiters_client_drained(struct client *client)
{
    struct waiter *waiter = NULL;
    LIST_FOREACH (waiter, &client->waiters, of_client)
        if (waiter->job->streamer == waiter)
            output_give_credit(&waiter->job->runs[0]);
}

void waiters_client_gone(struct client *client)
{
    struct waiter *next = NULL;
    for (struct waiter *waiter = LIST_FIRST(&client->waiters); waiter; waiter = next) {
        next = LIST_NEXT(waiter, of_client);
        waiter_free(waiter);
    }
}

bool waiter_has_room(const struct waiter *streamer)
{
    return client_backlog(streamer->client) < ROOMY_BACKLOG;
}

void send_output_event(struct client *client, const char *id, bool is_stderr, const char *data, size_t length)
{
    json_object *line = event_line(id, "output");
    js_set_string(line, "stream", is_stderr ? "stderr" : "stdout");
    js_set_int(line, "bytes", (int64_t)length);
    client_send_line(client, line, data, length);
}

bool waiter_stream(struct waiter *streamer, bool is_stderr, const char *data, size_t length)
{
    if (client_backlog(streamer->client) > LARGEST_BACKLOG)
        return false;
    send_output_event(streamer->client, streamer->id, is_stderr, data, length);
    return true;
}
