#include "core/router/ask.h"

#include "core/base/map.h"
#include "core/router/course.h"
#include "core/router/output.h"
#include "core/router/password.h"
#include "core/router/record.h"
#include "core/router/run.h"
#include "hostsdb/hostset.h"

#include <stdlib.h>
#include <string.h>

#define TRIAL_STREAM_SIZE KIB
#define TRIAL_STREAM_LINES 6 /* each must be paged through before y is offered */
#define TRIAL_SIZE (4 * KIB)
#define QUEUE_FULL                                                                                           \
    "64 requests already wait for the operator, which is the limit; "                                        \
    "batch commands into \"steps\", and send this again once some are answered"

static void end_unapproved(struct job *job, const struct prompt_reply *reply)
{
    struct problem why;
    job->prompt_told_end = true;
    if (reply->end == PROMPT_TIMED_OUT) {
        job_end_unstarted(job, OUTCOME_TIMEOUT, "nobody answered the prompt in time, so nothing ran");
    } else if (reply->end == PROMPT_CROWDED_OUT) {
        job_end_unstarted(job, OUTCOME_REFUSED, QUEUE_FULL);
    } else if (reply->no_secret) {
        job_end_unstarted(job, OUTCOME_DENIED,
                          "the secret was left empty or cancelled, so nothing ran; "
                          "ask the operator before sending it again");
    } else {
        problem_set(&why, "the operator denied it%s%s", reply->message ? ", saying: " : "",
                    reply->message ? reply->message : "");
        job_end_unstarted(job, OUTCOME_DENIED, why.text);
    }
}

static void on_key(void *arg, const struct prompt_reply *reply)
{
    struct job *job = arg;
    struct problem problem;
    const struct answer_record answer = {"request", reply->key, prompt_verdict(reply->end), NULL,
                                         reply->message};
    bool recorded = record_answer(job, &answer, &problem);
    job->prompt = NULL;
    approval_free(job->approval);
    job->approval = reply->approval;
    job_wake(job);
    if (reply->end != PROMPT_ACCEPTED) {
        end_unapproved(job, reply);
    } else if (!recorded) {
        job_end_unstarted(job, OUTCOME_NOT_STARTED, problem.text);
    } else {
        job->phase = JOB_RUNNING;
        job->revocations = job->router->revocations;
        job->trial = NULL;
        job->batches_since_key = job->failures = 0;
        /* A password was typed for the hosts that its prompt named, and no others. */
        password_forget_job(job);
    }
}

void ask_withdraw(struct job *job, const char *why)
{
    if (!job->prompt)
        return;
    struct problem ignored;
    console_withdraw(job->router->console, job->prompt, why);
    job->prompt = NULL;
    job->prompt_told_end = job->halted;
    const char *kind = job->phase == JOB_WAITING ? "request" : "install";
    record_answer(job, &(struct answer_record){kind, NULL, "withdrawn", job->hosts, why}, &ignored);
}

/* Such as "2 min ago on web[01-03]", from the jobs that are still kept; or NULL. */
static char *where_it_already_ran(const struct job *job)
{
    struct map *seen = map_new();
    struct strlist names = {};
    int64_t latest = 0;
    struct job *other = NULL;
    TAILQ_FOREACH (other, &job->router->jobs, next) {
        if (other == job || strcmp(other->fingerprint, job->fingerprint) != 0)
            continue;
        FOR_EACH_RUN (run, other) {
            bool ran = run->step_count > 0 ||
                       (run->leg_count > 0 && (run->state != RUN_DONE || run->outcome == OUTCOME_LOST));
            if (ran)
                latest = MAX(latest, other->phase == JOB_DONE ? other->ended_ms : now_ms());
            if (ran && !map_get(seen, run->name) && names.count < HOSTSET_LIMIT) {
                map_put(seen, run->name, run);
                strlist_add(&names, run->name);
            }
        }
    }
    char *text = NULL;
    if (names.count > 0) {
        char *hosts = hostset_fold(&names);
        int seconds = (int)((now_ms() - latest) / 1000);
        text = xasprintf("%d %s ago on %s", seconds < 60 ? seconds : seconds / 60, seconds < 60 ? "s" : "min",
                         hosts);
        free(hosts);
    }
    map_free(seen, NULL);
    strlist_free(&names);
    return text;
}

static void add_last_lines(struct buf *out, const struct capture *capture)
{
    struct buf end = {};
    capture_copy(capture, capture->total - MIN(capture->total, TRIAL_STREAM_SIZE), capture->total, &end);
    if (end.len == 0)
        return;
    size_t length = end.len - (end.data[end.len - 1] == '\n');
    size_t from = length;
    for (size_t lines = 1; from > 0; from--)
        if (end.data[from - 1] == '\n' && ++lines > TRIAL_STREAM_LINES)
            break;
    if (end.len - from < capture->total)
        buf_puts(out, "...\n");
    buf_add(out, end.data + from, length - from);
    buf_putc(out, '\n');
    buf_free(&end);
}

/* The end of each stream, from the last step back, since that is where a failure shows. */
static void add_trial_output(struct buf *out, const struct run *run)
{
    for (size_t step = run->step_count > 2 ? run->step_count - 2 : 0; step < run->step_count; step++) {
        for (size_t i = 0; i <= run->job->shapes[step].stages && out->len < TRIAL_SIZE; i++)
            add_last_lines(out, &output_stream(run, step, i)->capture);
        if (run->steps[step].end.message)
            buf_printf(out, "%s\n", run->steps[step].end.message);
    }
    if (run->message)
        buf_printf(out, "%s\n", run->message);
}

static struct prompt_host describe_host(const struct run *run)
{
    const struct run *result = run_result(run);
    const struct peer *peer = run->channel.peer;
    struct prompt_host host = {.name = run->name};
    if (result->state != RUN_OFFERED) {
        host.left_out = result->message ? result->message : outcome_name(result->outcome);
    } else if (run->same_as) {
        host.same_as = result->name;
    } else {
        host.hello = &peer->hello;
        host.offer = &run->offer;
        host.local = route_is_local(peer->route);
        host.really_this_machine = !host.local && strcmp(peer->hello.machine, run->job->router->machine) == 0;
    }
    return host;
}

void ask_operator(struct job *job)
{
    struct prompt_host *hosts = xcalloc(job->run_count, sizeof(*hosts));
    char *already_ran = where_it_already_ran(job);
    struct request_prompt what = {
        .asker = &job->asker, .request = job->request, .hosts = hosts, .already_ran = already_ran};
    FOR_EACH_RUN (run, job)
        if (run_result(run)->leg_count == 0)
            hosts[what.host_count++] = describe_host(run);

    struct problem verdict;
    struct buf output = {};
    if (job->trial) {
        if (job->trial->outcome == OUTCOME_OK)
            problem_set(&verdict, "exit %d", run_exit_code(job->trial));
        else
            problem_set(&verdict, "%s", outcome_name(job->trial->outcome));
        add_trial_output(&output, job->trial);
        what.trial = (struct prompt_trial){
            job->trial->name, run_failed(job->trial), verdict.text, {buf_text(&output), output.len}};
    }
    job->phase = JOB_WAITING;
    job->prompt = console_ask_request(job->router->console, &what, on_key, job);
    if (!job->prompt)
        job_end_unstarted(job, OUTCOME_REFUSED, QUEUE_FULL);
    buf_free(&output);
    free(already_ran);
    free(hosts);
}
