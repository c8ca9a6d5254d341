#include "core/router/course.h"

#include "core/base/map.h"
#include "core/base/text.h"
#include "core/router/ask.h"
#include "core/router/fold.h"
#include "core/router/install.h"
#include "core/router/jobs.h"
#include "core/router/journal.h"
#include "core/router/password.h"
#include "core/router/record.h"
#include "core/router/run.h"
#include "core/router/waiter.h"

#include <stdlib.h>
#include <string.h>

static size_t unstarted_runs(const struct job *job)
{
    return job->run_count - job->in_state[RUN_DONE] - job_active_runs(job);
}

void job_end_unstarted(struct job *job, enum outcome outcome, const char *why)
{
    FOR_EACH_RUN (run, job)
        if (run->state < RUN_RUNNING)
            run_end(run, outcome, why);
}

static void start_clock(struct job *job, enum job_phase phase)
{
    job->phase = phase;
    timer_start(job->tick, TICK_MS);
    job_wake(job);
}

void job_start(struct job *job, bool paced)
{
    if (job->request) {
        struct order order = {.request = job->request, .session = job->asker.number, .paced = paced};
        random_token(order.token);
        memcpy(job->token, order.token, TOKEN_SIZE);
        order_print(&job->order, &order);
        job->paced = paced;
    }
    start_clock(job, JOB_CONNECTING);
    FOR_EACH_RUN (run, job)
        run_connect(run);
}

static bool is_hopeless(const struct run *run)
{
    return run->state == RUN_CONNECTING && run->channel.peer && !peer_is_worth_waiting_for(run->channel.peer);
}

/* A host that was slow to fail last time does not hold the others up again. */
static void leave_out_slow_hosts(struct job *job)
{
    if (job->in_state[RUN_READY] + job->in_state[RUN_OFFERED] + job->in_state[RUN_NEEDS_GATE] == 0)
        return;
    FOR_EACH_RUN (run, job)
        if (is_hopeless(run))
            run_end(run, OUTCOME_UNREACHABLE, run->channel.peer->failure);
}

static void merge_twins(struct job *job)
{
    if (job->run_count == 1)
        return;
    struct map *by_endpoint = map_new();
    FOR_EACH_RUN (run, job) {
        if (!run->channel.peer)
            continue;
        const char *endpoint = route_endpoint(run->channel.peer->route);
        run->same_as = map_get(by_endpoint, endpoint);
        if (run->same_as)
            run_end(run, OUTCOME_OK, NULL);
        else
            map_put(by_endpoint, endpoint, run);
    }
    map_free(by_endpoint, NULL);
}

static bool is_ready(const struct run *run)
{
    return run->state == RUN_READY;
}

static bool holds_grant(const struct run *run)
{
    return peer_has_grant(run->channel.peer, run->job->asker.number);
}

/* This only chooses the path: each gate checks its own grant (C8). */
static bool every_host_holds_grant(const struct job *job)
{
    FOR_EACH_RUN (run, job)
        if (is_ready(run) && !holds_grant(run))
            return false;
    return request_is_grantable(job->request);
}

static void use_grant(struct job *job)
{
    struct problem problem;
    char *hosts =
        job->in_state[RUN_READY] == job->run_count ? xstrdup(job->hosts) : fold_hosts(job, is_ready, NULL);
    if (record_answer(job, &(struct answer_record){"request", "grant", "approved", hosts, NULL}, &problem)) {
        console_log_unattended(job->router->console, &job->asker, job->request, hosts);
        job->granted = true;
        job->phase = JOB_RUNNING;
    } else {
        job_end_unstarted(job, OUTCOME_NOT_STARTED, problem.text);
    }
    free(hosts);
}

static void advance_connecting(struct job *job)
{
    if (job->in_state[RUN_CONNECTING] > 0)
        return;
    if (job->in_state[RUN_NEEDS_GATE] > 0) {
        if (!job->install_offered)
            install_offer(job);
        return;
    }
    merge_twins(job);
    if (!job->request) {
        job_end_unstarted(job, OUTCOME_OK, NULL);
    } else if (job->in_state[RUN_READY] > 0 && every_host_holds_grant(job)) {
        use_grant(job);
    } else {
        job->phase = JOB_OFFERING;
        FOR_EACH_RUN (run, job)
            if (is_ready(run))
                run_ask(run);
    }
}

static void advance_offering(struct job *job)
{
    if (job->in_state[RUN_OFFERED] == 0 || job->in_state[RUN_OFFERED] < unstarted_runs(job))
        return;
    merge_twins(job);
    ask_operator(job);
}

static size_t batch_size(const struct job *job)
{
    const struct rollout *rollout = &request_fields(job->request)->rollout;
    if (job->approval && approval_key(job->approval) == APPROVED_ONE)
        return 1;
    if (job->batches_since_key == 0 && rollout->first > 0)
        return rollout->first;
    return rollout->batch > 0 ? rollout->batch : job->run_count;
}

static void start_batch(struct job *job)
{
    size_t size = MIN(batch_size(job), unstarted_runs(job));
    struct run **batch = xcalloc(size, sizeof(struct run *));
    size_t count = 0;
    FOR_EACH_RUN (run, job) {
        if (run->state >= RUN_RUNNING || count == size)
            continue;
        if (job->granted && !holds_grant(run)) {
            run_end(run, OUTCOME_SKIPPED, "the session's grant ended before this host's turn");
            continue;
        }
        run_add_leg(run, run->channel.peer->hello.gate, job->token, run->channel.peer->hello.boot_id);
        batch[count++] = run;
    }
    struct problem problem;
    if (journal_starts(job, batch, count, &problem)) {
        job->batches_since_key++;
        job->has_started = true;
        job->trial =
            count > 0 && job->approval && approval_key(job->approval) == APPROVED_ONE ? batch[0] : NULL;
        for (size_t i = 0; i < count; i++)
            run_start(batch[i]);
    } else {
        job_halt(job, OUTCOME_NOT_STARTED, problem.text);
    }
    free(batch);
}

static void advance_running(struct job *job)
{
    password_advance(job);
    if (job_active_runs(job) > 0 || unstarted_runs(job) == 0)
        return;
    const struct rollout *rollout = &request_fields(job->request)->rollout;
    if (job->trial && !job->owner) {
        job_halt(job, OUTCOME_SKIPPED, "the client hung up before the operator was asked for the rest");
    } else if (job->trial) {
        ask_operator(job);
    } else if (rollout->given && job->failures > rollout->max_failures) {
        struct problem why;
        problem_set(&why, "the rollout stopped after %zu failure%s, before this host's turn", job->failures,
                    plural(job->failures));
        job_halt(job, OUTCOME_SKIPPED, why.text);
    } else {
        start_batch(job);
    }
}

static bool failed_by_itself(const struct run *run)
{
    return run_failed(run_result(run)) && run_result(run)->outcome != OUTCOME_SKIPPED;
}

/* Prompts and unattended commands have lines of their own; this one tells what came of them. */
static void log_result(const struct job *job)
{
    struct tally tally = job_tally(job);
    const struct run *only = job->run_count == 1 ? &job->runs[0] : NULL;
    if ((tally.started == 0 && job->prompt_told_end) || (job->granted && tally.failed == 0))
        return;
    struct buf words = {};
    if (tally.failed == 0)
        buf_printf(&words, "ok on %s", job->hosts);
    else if (only && only->outcome == OUTCOME_OK)
        buf_printf(&words, "exit %d on %s", run_exit_code(only), job->hosts);
    else if (only)
        buf_printf(&words, "%s on %s", outcome_name(only->outcome), job->hosts);
    else if (tally.failed == tally.skipped)
        buf_printf(&words, "STOPPED after %zu of %zu hosts", job->run_count - tally.skipped, job->run_count);
    else
        buf_printf(&words, "%s on %zu of %zu hosts",
                   tally.lost == tally.failed - tally.skipped ? "END UNKNOWN" : "FAILED",
                   tally.failed - tally.skipped, job->run_count);
    if (!only && tally.failed > tally.skipped) {
        size_t count = 0;
        char *failed = fold_hosts(job, failed_by_itself, &count);
        buf_printf(&words, " (%s)", failed);
        free(failed);
    }
    if (!only && tally.skipped > 0)
        buf_printf(&words, ", %zu skipped", tally.skipped);
    console_log(job->router->console, tally.failed == 0 ? TONE_GOOD : TONE_BAD, words.data,
                only && only->message ? only->message : job->summary);
    buf_free(&words);
}

static void finish(struct job *job)
{
    ask_withdraw(job, "none of its hosts is left");
    if (job->step_count > 0) {
        record_result(job);
        log_result(job);
    }
    job_drop_request(job);
    job->phase = JOB_DONE;
    job->ended_ms = now_ms();
    /* Ended jobs are kept in the order in which they ended. */
    TAILQ_REMOVE(&job->router->jobs, job, next);
    TAILQ_INSERT_TAIL(&job->router->jobs, job, next);
    event_del(job->tick);
    waiters_answer(job);
}

/* Until a client has the whole truth, the journal and the hosts keep it. */
static void release_if_delivered(struct job *job)
{
    if (!job->delivered || job->released)
        return;
    job->released = true;
    journal_remove(job);
    FOR_EACH_RUN (run, job)
        run_release(run);
}

void job_advance(struct job *job)
{
    if (job->phase == JOB_DONE) {
        release_if_delivered(job);
        jobs_trim(job->router);
        return;
    }
    if (job->phase <= JOB_OFFERING && job->in_state[RUN_CONNECTING] > 0)
        leave_out_slow_hosts(job);
    if (job->phase == JOB_CONNECTING)
        advance_connecting(job);
    if (job->phase == JOB_OFFERING)
        advance_offering(job);
    if (job->phase == JOB_RUNNING)
        advance_running(job);
    if (job->in_state[RUN_DONE] == job->run_count) {
        finish(job);
        job_wake(job);
    }
    console_status_changed(job->router->console);
}

void job_tick(struct job *job)
{
    if (job->phase <= JOB_OFFERING)
        leave_out_slow_hosts(job);
    FOR_EACH_RUN (run, job)
        run_tick(run);
    password_tick(job);
    waiters_report_progress(job);
}

void job_halt(struct job *job, enum outcome outcome, const char *why)
{
    job->halted = true;
    ask_withdraw(job, why);
    password_withdraw(job, why);
    job_end_unstarted(job, job->has_started ? OUTCOME_SKIPPED : outcome, why);
    job_wake(job);
}

void job_cancel(struct job *job)
{
    job->cancelled = true;
    job_halt(job, OUTCOME_NOT_STARTED, "cancelled before it started");
    FOR_EACH_RUN (run, job)
        run_cancel(run);
}

void job_pursue_lost(struct job *job)
{
    FOR_EACH_RUN (run, job) {
        if (run->state != RUN_DONE || run->outcome != OUTCOME_LOST || run->leg_count == 0)
            continue;
        if (job->phase == JOB_DONE)
            start_clock(job, JOB_RUNNING);
        run->reconnections = 1;
        run_reattach(run);
    }
}

void job_owner_left(struct job *job)
{
    const char *why = "the client hung up";
    job->owner = NULL;
    if (job->phase < JOB_RUNNING)
        job_halt(job, OUTCOME_NOT_STARTED, why);
    password_withdraw(job, why);
}

void job_abandon(struct job *job)
{
    if (job->phase != JOB_DONE) {
        job_halt(job, OUTCOME_NOT_STARTED, "the operator quit the console before it started");
        FOR_EACH_RUN (run, job)
            if (run->state != RUN_DONE)
                run_end(run, OUTCOME_LOST,
                        "the operator quit the console while it ran, and it runs on; once a "
                        "console is back, `wait` for this job");
        finish(job);
    }
    release_if_delivered(job);
}
