#include "core/router/run.h"

#include "core/router/agent.h"
#include "core/router/install.h"
#include "core/router/output.h"
#include "core/router/password.h"
#include "core/router/peers.h"
#include "core/router/reboot.h"
#include "core/router/upload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OFFER_SECONDS 15
#define RESULT_SLACK_SECONDS 60
#define KILL_SECONDS 30
#define REATTACH_SECONDS 3
#define MOST_RECONNECTIONS 20

void run_enter(struct run *run, enum run_state state, int64_t ticks)
{
    run->job->in_state[run->state]--;
    run->job->in_state[state]++;
    run->state = state;
    run->ticks_left = ticks;
    job_wake(run->job);
}

void run_connect(struct run *run)
{
    peers_connect(run->job->router->peers, run->name, &run->channel);
}

static void stop_helpers(struct run *run)
{
    password_forget_run(run);
    upload_stop(run);
    agent_stop(run);
    install_stop(run);
}

void run_end(struct run *run, enum outcome outcome, const char *message)
{
    bool was_started = run->state >= RUN_RUNNING;
    run->outcome = outcome;
    replace_string(&run->message, message && message[0] ? message : NULL);
    stop_helpers(run);
    offer_free(&run->offer);
    if (run->channel.number != 0 && (!was_started || run->state == RUN_RESUMING))
        channel_send(&run->channel, FRAME_RELEASE);
    /* A host keeps its result until a client has had it, so that channel stays. */
    if (run->state != RUN_RUNNING)
        channel_close(&run->channel);
    run_enter(run, RUN_DONE, NO_DEADLINE);
    run->job->failures += was_started && run_failed(run);
}

void run_send_order(struct run *run, enum frame_type type, const struct buf *order)
{
    channel_renumber(&run->channel);
    frame_write(channel_output(&run->channel),
                &(struct frame){
                    .type = type, .job = run->channel.number, .payload = order->data, .length = order->len});
    channel_flush(&run->channel);
}

void run_ask(struct run *run)
{
    run_send_order(run, FRAME_REQUEST, &run->job->order);
    run_enter(run, RUN_ASKED, TICKS(OFFER_SECONDS));
}

void run_add_leg(struct run *run, const char *gate, const char *token, const char *boot_id)
{
    run->legs = xreallocarray(run->legs, run->leg_count + 1, sizeof(*run->legs));
    run->leg = run->leg_count++;
    struct leg *leg = &run->legs[run->leg];
    memcpy(leg->address.gate, gate, TOKEN_SIZE);
    memcpy(leg->address.token, token, TOKEN_SIZE);
    snprintf(leg->boot_id, sizeof(leg->boot_id), "%.*s", (int)sizeof(leg->boot_id) - 1, boot_id);
}

static void await_result(struct run *run)
{
    const struct job *job = run->job;
    run_enter(run, RUN_RUNNING,
              TICKS(job->cancelled ? KILL_SECONDS : job->time_limit + RESULT_SLACK_SECONDS));
}

static bool send_answer(struct run *run)
{
    struct job *job = run->job;
    bool may_grant = job->owner && job->revocations == job->router->revocations;
    if (!approval_answer(job->approval, &run->offer, may_grant, run->channel.number,
                         channel_output(&run->channel)))
        return false;
    channel_flush(&run->channel);
    if (may_grant && approval_grants(job->approval, &run->offer)) {
        peer_add_grant(run->channel.peer, job->asker.number);
        job->owner->had_grant = true;
    }
    return true;
}

void run_start(struct run *run)
{
    if (run->job->granted) {
        run_send_order(run, FRAME_REQUEST_GRANTED, &run->job->order);
    } else if (!send_answer(run)) {
        run_end_before_step(run, OUTCOME_NOT_STARTED, "the router cannot lock memory for the secret");
        return;
    }
    await_result(run);
}

void run_cancel(struct run *run)
{
    if (run->state == RUN_RUNNING) {
        password_forget_run(run);
        channel_send(&run->channel, FRAME_CANCEL);
        await_result(run);
    } else if (run->state == RUN_REBOOTING || run->state == RUN_RESUMING) {
        run_end(run, OUTCOME_KILLED, "cancelled during its reboot; no later step ran");
    }
}

void run_attach(struct run *run)
{
    output_rewind(run);
    channel_renumber(&run->channel);
    attach_write(channel_output(&run->channel), run->channel.number, &run->legs[run->leg].address);
    if (run->job->cancelled)
        channel_send(&run->channel, FRAME_CANCEL);
    channel_flush(&run->channel);
    await_result(run);
}

void run_reattach(struct run *run)
{
    channel_close(&run->channel);
    run_enter(run, RUN_REATTACHING, reboot_is_next(run) ? reboot_patience(run) : TICKS(REATTACH_SECONDS));
    run_connect(run);
}

static void end_as_lost(struct run *run, const char *cause)
{
    struct problem message;
    problem_set(&message,
                "%s. It may have run, or still be running: do not send it again, but `wait` for this "
                "job to learn how it ended",
                cause);
    run_end(run, OUTCOME_LOST, message.text);
}

static void on_up(struct channel *channel)
{
    struct run *run = (struct run *)channel;
    const struct hello *hello = &channel->peer->hello;
    if (run->state == RUN_REATTACHING)
        run_attach(run);
    else if (run->state == RUN_REBOOTING)
        reboot_check(run);
    else if (hello->policy_problem[0] != '\0')
        run_end(run, OUTCOME_REFUSED, hello->policy_problem);
    else if (run->job->phase == JOB_OFFERING)
        run_ask(run);
    else
        run_enter(run, RUN_READY, NO_DEADLINE);
}

static void on_down_before_start(struct run *run, const struct link_failure *failure, bool may_retry)
{
    struct job *job = run->job;
    if (link_failure_needs_gate(failure) && job->phase == JOB_CONNECTING && !job->install_offered) {
        install_note_need(run, failure);
    } else if (run->state != RUN_CONNECTING && job->phase <= JOB_OFFERING && may_retry &&
               run->reconnections++ == 0) {
        /* A warm link turned out to be dead. Its offer died with it, so asking again is safe. */
        offer_free(&run->offer);
        run_enter(run, RUN_CONNECTING, NO_DEADLINE);
        run_connect(run);
    } else if (job->phase >= JOB_WAITING) {
        struct problem message;
        problem_set(&message, "%s before this host's turn, so nothing ran there", failure->message);
        run_end(run, job->has_started ? OUTCOME_SKIPPED : failure->outcome, message.text);
    } else {
        run_end(run, failure->outcome, failure->message);
    }
}

static void on_down(struct channel *channel, const struct link_failure *failure)
{
    struct run *run = (struct run *)channel;
    bool may_retry = failure->outcome == OUTCOME_UNREACHABLE;
    if (run->state < RUN_RUNNING) {
        on_down_before_start(run, failure, may_retry);
    } else if (run->state == RUN_RUNNING) {
        stop_helpers(run);
        if (may_retry && run->reconnections++ < MOST_RECONNECTIONS)
            run_reattach(run);
        else
            end_as_lost(run, failure->message);
    } else if (run->state == RUN_RESUMING) {
        run_enter(run, RUN_REBOOTING, run->ticks_left);
    }
    /* The next tick tries again, or gives this as the reason. */
    if (run->state == RUN_REATTACHING || run->state == RUN_REBOOTING)
        replace_string(&run->message, failure->message);
}

static void on_deadline(struct run *run)
{
    struct problem cause;
    if (run->state == RUN_ASKED) {
        run_end(run, OUTCOME_UNREACHABLE,
                "the gate made no offer in 15 s; the operator can check the host with "
                "`fleetgate doctor`");
    } else if (run->state == RUN_RUNNING) {
        channel_send(&run->channel, FRAME_CANCEL);
        end_as_lost(run, "the gate gave no result by the time that the command had to end");
    } else if (run->state == RUN_REATTACHING) {
        problem_set(&cause, "the link was lost, and the host cannot be reached again (%s)",
                    run->message ? run->message : "no answer");
        end_as_lost(run, cause.text);
    } else {
        problem_set(&cause,
                    "the host has not come back from its reboot (%.600s), and no later step ran; check the "
                    "host, then `wait` for this job",
                    run->channel.peer && run->channel.peer->state == PEER_UP
                        ? "it is up, with the old boot id"
                    : run->message ? run->message
                                   : "no answer");
        run_end(run, OUTCOME_LOST, cause.text);
    }
}

void run_tick(struct run *run)
{
    bool seeks_link = run->state == RUN_REATTACHING || run->state == RUN_REBOOTING;
    /* A wait for the operator is not the host's time, and one attempt to reconnect may always finish. */
    bool is_last_try = run->state == RUN_REATTACHING && run->channel.list && run->ticks_left == 1;
    if (run->ticks_left == NO_DEADLINE || password_is_awaited(run) || is_last_try)
        return;
    if (--run->ticks_left == 0)
        on_deadline(run);
    else if (seeks_link && !run->channel.list && run->ticks_left % TICKS(1) == 0)
        run_connect(run);
}

void run_end_before_step(struct run *run, enum outcome outcome, const char *message)
{
    size_t ended = output_ended_steps(run);
    bool any_ran = false;
    for (size_t step = 0; step < ended; step++)
        any_ran |= !run->steps[step].end.not_started;
    if (!any_ran || ended == run->job->step_count) {
        run_end(run, any_ran ? OUTCOME_OK : outcome, message);
        return;
    }
    /* Earlier steps ran, so "it did not run" would be untrue of the request (C13). */
    struct problem words;
    problem_set(&words, "step %zu did not start: %s", ended + 1, message);
    output_fail_step(run, ended, message);
    run_end(run, OUTCOME_OK, words.text);
}

static bool take_result(struct run *run, const struct frame *frame, struct problem *problem)
{
    struct result result;
    if (!result_read(frame, &result, problem))
        return false;
    size_t ended = output_ended_steps(run);
    if (result.outcome == OUTCOME_OK && run->state != RUN_RUNNING)
        return fail(problem, "a result for a command that was not approved");
    if (result.rebooting)
        return reboot_begin(run, problem);
    if (result.outcome == OUTCOME_OK && ended < run->job->step_count && run_exit_code(run) == 0)
        return fail(problem, "a result without its exit codes");
    password_explain(run, &result);
    if (result.outcome == OUTCOME_OK || result.outcome == OUTCOME_KILLED || result.outcome == OUTCOME_LOST)
        run_end(run, result.outcome, result.message.text);
    else
        run_end_before_step(run, result.outcome, result.message.text);
    return true;
}

static bool take_offer(struct run *run, const struct frame *frame, struct problem *problem)
{
    struct offer offer;
    if (!offer_read(frame, run->job->request, &offer, problem))
        return false;
    offer.privileged |= run->channel.peer->hello.root;
    if (run->state == RUN_RESUMING) {
        reboot_resume(run, &offer);
        return true;
    }
    run->offer = offer;
    run_enter(run, RUN_OFFERED, NO_DEADLINE);
    return true;
}

static bool take_while_running(struct run *run, const struct frame *frame, struct problem *problem)
{
    switch (frame->type) {
    case FRAME_OUTPUT:
    case FRAME_GAP:
    case FRAME_STEP_END:
        return output_take(run, frame, problem);
    case FRAME_QUESTION:
    case FRAME_AUTHENTICATED:
        return password_take(run, frame, problem);
    case FRAME_CREDIT:
        return upload_take_credit(run, frame, problem);
    case FRAME_AGENT_DATA:
    case FRAME_AGENT_CLOSE:
        return agent_take(run, frame, problem);
    default:
        return fail(problem, "a frame out of turn");
    }
}

static bool on_frame(struct channel *channel, const struct frame *frame, struct problem *problem)
{
    struct run *run = (struct run *)channel;
    if (run->state == RUN_DONE)
        return true;
    if (frame->type == FRAME_RESULT)
        return take_result(run, frame, problem);
    if (frame->type == FRAME_OFFER && (run->state == RUN_ASKED || run->state == RUN_RESUMING))
        return take_offer(run, frame, problem);
    if (run->state == RUN_RUNNING)
        return take_while_running(run, frame, problem);
    return fail(problem, "a frame out of turn");
}

static void on_drained(struct channel *channel)
{
    upload_continue((struct run *)channel);
}

void run_init(struct run *run, struct job *job, char *name)
{
    static const struct channel_handler handler = {on_up, on_down, on_frame, on_drained};
    *run = (struct run){.channel.handler = &handler, .job = job, .name = name, .state = RUN_CONNECTING};
    job->in_state[RUN_CONNECTING]++;
}

void run_release(struct run *run)
{
    size_t old_legs = run->leg_count;
    if (run->channel.number != 0) {
        frame_write_empty(channel_output(&run->channel), FRAME_RELEASE, run->channel.number);
        /* A small result can go with the link's next frame or ping, which spares the host a wake-up. */
        if (run->reconnections > 0 || run->job->kept_output > MIB)
            channel_flush(&run->channel);
        old_legs = run->leg;
    }
    channel_close(&run->channel);
    struct peer *peer = old_legs > 0 ? peers_find(run->job->router->peers, run->name) : NULL;
    for (size_t i = 0; peer && peer->state == PEER_UP && i < old_legs; i++)
        peer_release_old_job(peer, &run->legs[i].address);
}

void run_free(struct run *run)
{
    stop_helpers(run);
    channel_close(&run->channel);
    output_free(run);
    offer_free(&run->offer);
    free(run->legs);
    free(run->message);
    free(run->name);
}

const struct run *run_result(const struct run *run)
{
    while (run->same_as)
        run = run->same_as;
    return run;
}

int run_exit_code(const struct run *run)
{
    for (size_t i = run->step_count; i-- > 0;) {
        int code = pipeline_exit_code(run->steps[i].end.stages, run->steps[i].end.stage_count);
        if (code != 0)
            return code;
    }
    return 0;
}

bool run_failed(const struct run *run)
{
    return run->state == RUN_DONE && (run->outcome != OUTCOME_OK || run_exit_code(run) != 0);
}
