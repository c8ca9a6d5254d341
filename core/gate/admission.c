#include "core/gate/admission.h"

#include "core/base/text.h"
#include "core/gate/escalation.h"
#include "core/gate/file_policy.h"
#include "core/gate/journal.h"
#include "core/gate/programs.h"
#include "core/gate/secret_step.h"
#include "core/request/describe.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define MOST_OFFERS 256
#define OFFERS_LIMIT (80 * MIB) /* a full queue of the largest requests */
#define MOST_GRANTS 1024
#define SUMMARY_LIMIT 1500

struct pending {
    LIST_ENTRY(pending) entry;
    uint32_t number;
    size_t size;
    struct approved job; /* once it has been */
};

struct admission {
    struct runtime *runtime;
    struct jobs *jobs;
    struct peer *link;
    const char *policy_problem;
    LIST_HEAD(, pending) offers;
    size_t offer_count;
    size_t offer_bytes;
    size_t grant_count;
    uint32_t grants[MOST_GRANTS]; /* sessions (C8) */
};

struct admission *admission_new(struct runtime *runtime, struct jobs *jobs, struct peer *link,
                                const char *policy_problem)
{
    struct admission *admission = xcalloc(1, sizeof(*admission));
    admission->runtime = runtime;
    admission->jobs = jobs;
    admission->link = link;
    admission->policy_problem = policy_problem;
    return admission;
}

static bool has_grant(const struct admission *admission, uint32_t session)
{
    for (size_t i = 0; i < admission->grant_count; i++)
        if (admission->grants[i] == session)
            return true;
    return false;
}

static void revoke_grants(struct admission *admission, uint32_t session)
{
    size_t kept = 0;
    for (size_t i = 0; i < admission->grant_count; i++)
        if (session != 0 && admission->grants[i] != session)
            admission->grants[kept++] = admission->grants[i];
    admission->grant_count = kept;
}

static void log_verdict(const struct admission *admission, const struct order *order, const char *verdict,
                        const char *message)
{
    const struct request_fields *fields = request_fields(order->request);
    struct buf summary = {};
    struct buf id = {};
    text_quote(&id, fields->id, strlen(fields->id));
    describe_request(&summary, order->request, SUMMARY_LIMIT);
    journal_write(admission->runtime->journal, order->token,
                  "verdict=%s id=%s user=%s session=%u privileged=%s command=%s%s%s", verdict, buf_text(&id),
                  admission->runtime->user, order->session,
                  fields->privileged || admission->runtime->rules.login_is_root ? "yes" : "no",
                  buf_text(&summary), message ? " message=" : "", message ? message : "");
    buf_free(&summary);
    buf_free(&id);
}

/* Frees the job. */
static void turn_down(struct admission *admission, uint32_t number, struct approved *job,
                      const struct result *result)
{
    result_write(peer_output(admission->link), number, result);
    log_verdict(admission, &job->order, outcome_name(result->outcome), result->message.text);
    approved_free(job);
}

static enum verdict judge(const struct admission *admission, const struct order *order,
                          struct consent consent, struct result *refusal)
{
    consent.session_has_grant = has_grant(admission, order->session);
    consent.token_has_run = jobs_have_run(admission->jobs, order->token);
    enum verdict verdict = decide(&admission->runtime->rules, order->request, &consent);
    refusal->outcome = OUTCOME_REFUSED;
    if (verdict == REFUSED_BROKEN_POLICY)
        problem_set(&refusal->message, "%s", admission->policy_problem);
    else if (verdict > REFUSED_BROKEN_POLICY)
        explain_refusal(verdict, order->request, &refusal->message);
    return verdict;
}

/* Only the first step's programs must exist by now: an earlier step may install a later one's. */
static bool resolve_programs(const struct rules *rules, struct approved *job, struct problem *problem)
{
    const struct request_fields *fields = request_fields(job->order.request);
    struct offer *offer = &job->offer;
    offer->programs = xcalloc(request_program_count(job->order.request), sizeof(*offer->programs));
    for (size_t index = 0; index < fields->step_count; index++) {
        const struct step *step = &fields->steps[index];
        bool needed_now = index == job->order.first_step && !step->keep_going;
        for (size_t i = 0; i < step_command_count(step); i++) {
            struct program *program = &offer->programs[offer->program_count++];
            const char *name = step_command(step, i)->items[0];
            program->path = program_resolve(step, name, problem);
            if (!program->path && needed_now)
                return false;
            program->writable = program_needs_warning(step, program->path ? program->path : name);
            program->through_env = step_needs_env(rules, step);
        }
    }
    return true;
}

static bool prepare(const struct admission *admission, struct approved *job, struct result *failure)
{
    failure->outcome = OUTCOME_NOT_STARTED;
    if (!resolve_programs(&admission->runtime->rules, job, &failure->message))
        return false;
    failure->outcome = OUTCOME_REFUSED;
    const struct request_fields *fields = request_fields(job->order.request);
    for (size_t i = job->order.first_step; i < fields->step_count; i++)
        if (!policy_files_check(&fields->steps[i], &failure->message))
            return false;
    return secret_step_check(admission->runtime, fields, job->order.first_step, &job->offer,
                             &failure->message);
}

static void start(struct admission *admission, uint32_t number, struct approved *job, const char *verdict)
{
    static const struct result busy = {
        .outcome = OUTCOME_NOT_STARTED,
        .message = {"this host has too many jobs at once; wait for some to end, and send it again"},
    };
    if (!jobs_make_room(admission->jobs)) {
        turn_down(admission, number, job, &busy);
        return;
    }
    log_verdict(admission, &job->order, verdict, NULL);
    jobs_start(admission->jobs, *job, admission->link, number);
}

static void make_offer(struct admission *admission, const struct frame *frame, struct approved *job)
{
    static const struct result crowded = {
        .outcome = OUTCOME_REFUSED,
        .message = {"too many requests wait for an answer on this host; send it again later"},
    };
    if (admission->offer_count == MOST_OFFERS || admission->offer_bytes + frame->length > OFFERS_LIMIT) {
        turn_down(admission, frame->job, job, &crowded);
        return;
    }
    const struct rules *rules = &admission->runtime->rules;
    random_token(job->offer.challenge);
    job->offer.eligible = rules_allow_grants(rules);
    job->offer.privileged = request_fields(job->order.request)->privileged || rules->login_is_root;
    offer_write(peer_output(admission->link), frame->job, &job->offer);
    log_verdict(admission, &job->order, "offered", NULL);

    struct pending *pending = xcalloc(1, sizeof(*pending));
    *pending = (struct pending){.number = frame->job, .size = frame->length, .job = *job};
    LIST_INSERT_HEAD(&admission->offers, pending, entry);
    admission->offer_count++;
    admission->offer_bytes += pending->size;
}

static void on_request(struct admission *admission, const struct frame *frame)
{
    struct approved job = {};
    struct result refusal = {.outcome = OUTCOME_INVALID};
    if (!order_read(frame, &job.order, &refusal.message)) {
        result_write(peer_output(admission->link), frame->job, &refusal);
        journal_write(admission->runtime->journal, "unknown", "verdict=invalid");
        return;
    }
    struct consent consent = {.kind = frame->type == FRAME_REQUEST ? CONSENT_NOT_YET : CONSENT_BY_GRANT};
    enum verdict verdict = judge(admission, &job.order, consent, &refusal);
    if (verdict == VERDICT_OFFER && prepare(admission, &job, &refusal))
        make_offer(admission, frame, &job);
    else if (verdict == VERDICT_RUN && prepare(admission, &job, &refusal))
        start(admission, frame->job, &job, "granted");
    else
        turn_down(admission, frame->job, &job, &refusal);
}

static struct approved take_offer(struct admission *admission, struct pending *pending)
{
    struct approved job = pending->job;
    LIST_REMOVE(pending, entry);
    admission->offer_count--;
    admission->offer_bytes -= pending->size;
    free(pending);
    return job;
}

static void on_answer(struct admission *admission, const struct frame *frame, struct approved job)
{
    struct answer answer;
    struct result refusal = {.outcome = OUTCOME_INVALID};
    if (!answer_read(frame, &answer, &refusal.message)) {
        turn_down(admission, frame->job, &job, &refusal);
        return;
    }
    struct consent consent = {
        .kind = CONSENT_BY_KEY,
        .challenge = job.offer.challenge,
        .answer = &answer,
        .secret_arrived = job.secret && job.secret->len > 0,
    };
    enum verdict verdict = judge(admission, &job.order, consent, &refusal);
    if (verdict == VERDICT_RUN_AND_GRANT && !has_grant(admission, job.order.session) &&
        admission->grant_count < MOST_GRANTS)
        admission->grants[admission->grant_count++] = job.order.session;
    if (verdict == VERDICT_RUN || verdict == VERDICT_RUN_AND_GRANT)
        start(admission, frame->job, &job, verdict == VERDICT_RUN ? "approved" : "approved_with_grant");
    else
        turn_down(admission, frame->job, &job, &refusal);
}

static void on_offer_frame(struct admission *admission, struct pending *pending, const struct frame *frame)
{
    static const struct result cancelled = {
        .outcome = OUTCOME_NOT_STARTED,
        .message = {"it was cancelled before it started"},
    };
    struct approved *kept = &pending->job;
    if (frame->type == FRAME_SECRET && !kept->secret && request_fields(kept->order.request)->secret_label) {
        if ((kept->secret = secret_new()))
            secret_add(kept->secret, frame->payload, frame->length);
    } else if (frame->type == FRAME_ANSWER) {
        on_answer(admission, frame, take_offer(admission, pending));
    } else if (frame->type == FRAME_CANCEL) {
        struct approved job = take_offer(admission, pending);
        turn_down(admission, frame->job, &job, &cancelled);
    } else if (frame->type == FRAME_RELEASE) {
        struct approved job = take_offer(admission, pending);
        log_verdict(admission, &job.order, "withdrawn", NULL);
        approved_free(&job);
    }
}

void admission_frame(struct admission *admission, const struct frame *frame)
{
    struct pending *pending = NULL;
    LIST_FOREACH (pending, &admission->offers, entry)
        if (pending->number == frame->job)
            break;
    if (frame->type == FRAME_REVOKE)
        revoke_grants(admission, frame->job);
    else if (pending)
        on_offer_frame(admission, pending, frame);
    else if (frame->type == FRAME_REQUEST || frame->type == FRAME_REQUEST_GRANTED)
        on_request(admission, frame);
}

bool admission_has_offers(const struct admission *admission)
{
    return admission->offer_count > 0;
}

void admission_free(struct admission *admission)
{
    for (struct pending *pending = LIST_FIRST(&admission->offers), *next = NULL; pending; pending = next) {
        next = LIST_NEXT(pending, entry);
        approved_free(&pending->job);
        free(pending);
    }
    free(admission);
}
