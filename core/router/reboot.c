#include "core/router/reboot.h"

#include "core/router/journal.h"
#include "core/router/output.h"
#include "core/router/run.h"

#include <string.h>

#define REBOOT_SECONDS 600

static bool just_rebooted(const struct run *run)
{
    size_t ended = output_ended_steps(run);
    return ended > 0 && run->job->shapes[ended - 1].reboots;
}

bool reboot_is_next(const struct run *run)
{
    const struct job *job = run->job;
    size_t ended = output_ended_steps(run);
    bool is_next = ended < job->step_count && job->shapes[ended].reboots;
    return job->request && !job->cancelled && (is_next || just_rebooted(run));
}

int64_t reboot_patience(const struct run *run)
{
    return TICKS(MIN(REBOOT_SECONDS, run->job->time_limit));
}

bool reboot_begin(struct run *run, struct problem *problem)
{
    if (run->state != RUN_RUNNING)
        return fail(problem, "a reboot that was not approved");
    if (run->leg + 1 < run->leg_count) {
        /* A replay: the journal knows how it went on. */
        run->leg++;
        run_attach(run);
        return true;
    }
    if (!just_rebooted(run))
        return fail(problem, "a reboot that was not approved");
    run->channel.number = 0;
    run_enter(run, RUN_REBOOTING, reboot_patience(run));
    reboot_check(run);
    return true;
}

static void ask_for_the_rest(struct run *run, size_t first_step)
{
    struct job *job = run->job;
    struct order order = {.request = job->request, .session = job->asker.number, .first_step = first_step};
    struct buf payload = {};
    random_token(order.token);
    memcpy(run->next_token, order.token, TOKEN_SIZE);
    order_print(&payload, &order);
    run_send_order(run, FRAME_REQUEST, &payload);
    buf_free(&payload);
    run_enter(run, RUN_RESUMING, run->ticks_left);
}

static bool may_go_on(struct run *run)
{
    if (run->job->approval && !run->job->halted)
        return true;
    run_end_before_step(run, OUTCOME_SKIPPED,
                        "the host is back from its reboot, but the approval has ended; send the remaining "
                        "steps as a new request");
    return false;
}

void reboot_check(struct run *run)
{
    const struct leg *leg = &run->legs[run->leg];
    size_t ended = output_ended_steps(run);
    if (strncmp(run->channel.peer->hello.boot_id, leg->boot_id, sizeof(leg->boot_id) - 1) == 0)
        return;
    if (ended == run->job->step_count)
        run_end(run, OUTCOME_OK, NULL);
    else if (may_go_on(run))
        ask_for_the_rest(run, ended);
}

/* The operator saw these programs, and whether the login user could overwrite them (C1). */
static bool is_as_shown(const struct run *run, const struct offer *offer)
{
    const struct request_fields *fields = request_fields(run->job->request);
    size_t first = 0;
    for (size_t i = 0; i < output_ended_steps(run); i++)
        first += step_command_count(&fields->steps[i]);
    for (size_t i = first; i < offer->program_count; i++) {
        const struct program *shown = &run->offer.programs[i];
        const struct program *now = &offer->programs[i];
        bool moved = shown->path && (!now->path || strcmp(shown->path, now->path) != 0);
        if (moved || now->writable > shown->writable)
            return false;
    }
    return offer->privileged == run->offer.privileged;
}

void reboot_resume(struct run *run, struct offer *offer)
{
    struct problem problem;
    bool as_shown = is_as_shown(run, offer);
    memcpy(run->offer.challenge, offer->challenge, TOKEN_SIZE);
    offer_free(offer);
    if (!may_go_on(run))
        return;
    if (!as_shown) {
        run_end_before_step(run, OUTCOME_REFUSED,
                            "after the reboot, a program is not the one that was approved");
        return;
    }
    const struct hello *hello = &run->channel.peer->hello;
    run_add_leg(run, hello->gate, run->next_token, hello->boot_id);
    if (journal_starts(run->job, &run, 1, &problem))
        run_start(run);
    else
        run_end_before_step(run, OUTCOME_NOT_STARTED, problem.text);
}
