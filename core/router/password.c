#include "core/router/password.h"

#include "core/router/fold.h"
#include "core/router/record.h"

#include <stdlib.h>
#include <string.h>

#define MOST_TRIES 3
#define GATHER_TICKS 3
#define VERDICT_SECONDS 60

struct refusal {
    enum outcome outcome;
    const char *why; /* NULL: there is none */
};

struct asking {
    struct question question;
    bool open;       /* the question awaits a reply */
    bool on_its_own; /* it rejected the password that other hosts took, or two that nobody else has tried */
    struct secret *own; /* then this is its own */
    unsigned rejections;
    struct refusal refusal;
};

struct passwords {
    struct secret *shared;
    bool shared_was_accepted;
    bool any_was_accepted;
    bool has_served;
    struct refusal refusal;
    struct run *trying; /* has been sent a reply, and has given no verdict */
    int64_t ticks;      /* since the first question, or since that reply */
    struct prompt *prompt;
    struct run *prompt_for; /* NULL: the prompt is for the shared password */
    char *prompt_hosts;
    bool prompt_follows_rejection;
};

bool password_is_awaited(const struct run *run)
{
    return run->asking && run->asking->open;
}

bool password_is_prompting(const struct job *job)
{
    return job->passwords && job->passwords->prompt;
}

static void wipe(struct secret **secret)
{
    secret_free(*secret);
    *secret = NULL;
}

static void end_try(struct run *run, bool accepted)
{
    struct passwords *passwords = run->job->passwords;
    struct asking *asking = run->asking;
    if (passwords->trying != run)
        return;
    passwords->trying = NULL;
    job_wake(run->job);
    if (accepted) {
        passwords->shared_was_accepted |= !asking->on_its_own && passwords->shared;
        passwords->any_was_accepted = true;
        return;
    }
    asking->rejections++;
    if (!asking->on_its_own) {
        wipe(&passwords->shared);
        asking->on_its_own = passwords->shared_was_accepted || asking->rejections == MOST_TRIES - 1;
        passwords->shared_was_accepted = false;
    }
    wipe(&asking->own);
    /* Hosts may share one account, so an operator who has had no password right gets no tries on the next. */
    if (asking->rejections == MOST_TRIES)
        *(passwords->any_was_accepted ? &asking->refusal : &passwords->refusal) = (struct refusal){
            OUTCOME_NOT_STARTED, "sudo rejected the password that the operator typed, three times"};
}

bool password_take(struct run *run, const struct frame *frame, struct problem *problem)
{
    struct job *job = run->job;
    if (job->request && (!request_fields(job->request)->privileged || run->channel.peer->hello.root))
        return fail(problem, "a password question that nothing caused");
    if (!job->passwords)
        job->passwords = xcalloc(1, sizeof(*job->passwords));
    if (!run->asking)
        run->asking = xcalloc(1, sizeof(*run->asking));
    struct asking *asking = run->asking;
    if (frame->type == FRAME_AUTHENTICATED) {
        asking->open = false;
        end_try(run, true);
        return true;
    }
    if (asking->open)
        return fail(problem, "two questions at once");
    bool answered_password = asking->question.is_password;
    if (!question_read(frame, &asking->question, problem))
        return false;
    asking->open = true;
    /* Asking for the password again is a rejection, whatever the host calls it. */
    if (asking->question.rejected || (answered_password && asking->question.is_password))
        end_try(run, false);
    job_wake(job);
    return true;
}

static void refuse(struct run *run, struct refusal refusal)
{
    run->asking->refusal = refusal;
    run->asking->open = false;
    channel_send(&run->channel, FRAME_NO_PASSWORD);
}

static void reply(struct run *run, const struct secret *secret)
{
    struct channel *channel = &run->channel;
    if (!frame_write_secret(channel_output(channel), FRAME_PASSWORD, channel->number, secret)) {
        refuse(run, (struct refusal){OUTCOME_NOT_STARTED, "the router cannot lock memory for the password"});
        return;
    }
    channel_flush(channel);
    run->asking->open = false;
    run->job->passwords->trying = run;
    run->job->passwords->ticks = 0;
}

static void close_prompt(struct job *job, const char *key, const char *verdict, struct refusal refusal)
{
    struct passwords *passwords = job->passwords;
    struct problem ignored;
    record_answer(job, &(struct answer_record){"password", key, verdict, passwords->prompt_hosts, NULL},
                  &ignored);
    *(passwords->prompt_for ? &passwords->prompt_for->asking->refusal : &passwords->refusal) = refusal;
    passwords->prompt = NULL;
    passwords->prompt_for = NULL;
    replace_string(&passwords->prompt_hosts, NULL);
    job_wake(job);
}

static struct refusal why_none_came(bool denied, bool after_rejection)
{
    if (denied)
        return (struct refusal){
            OUTCOME_DENIED, after_rejection ? "sudo rejected a wrong password, and the operator gave no other"
                                            : "the operator gave no password for sudo"};
    return (struct refusal){
        OUTCOME_TIMEOUT, after_rejection ? "sudo rejected a wrong password, and nobody typed another in time"
                                         : "nobody typed the password for sudo in time"};
}

static void on_typed(void *arg, const struct prompt_reply *typed)
{
    struct job *job = arg;
    struct run *run = job->passwords->prompt_for;
    struct refusal refusal = {};
    if (typed->end != PROMPT_ACCEPTED)
        refusal = why_none_came(typed->end == PROMPT_DENIED, job->passwords->prompt_follows_rejection);
    close_prompt(job, refusal.why ? typed->key : NULL, prompt_verdict(typed->end), refusal);
    if (refusal.why)
        return;
    if (!run) {
        job->passwords->shared = typed->password;
    } else if (run->asking->question.is_password) {
        run->asking->own = typed->password;
    } else {
        reply(run, typed->password);
        secret_free(typed->password);
    }
}

void password_withdraw(struct job *job, const char *why)
{
    if (!password_is_prompting(job))
        return;
    console_withdraw(job->router->console, job->passwords->prompt, why);
    close_prompt(job, NULL, "withdrawn",
                 (struct refusal){OUTCOME_NOT_STARTED, "the password prompt was withdrawn"});
}

static bool may_get_shared(const struct run *run)
{
    return run->state >= RUN_OFFERED && run->state < RUN_DONE && !(run->asking && run->asking->on_its_own) &&
           (run->state > RUN_OFFERED || approval_key(run->job->approval) != APPROVED_ONE);
}

/* sudoers and polkit can ask for root's password, or an administrator's. */
static bool names_login_user(const struct run *run)
{
    char *ending = xasprintf(" for %s:", run->channel.peer->hello.user);
    bool named = strstr(run->asking->question.text, ending) != NULL;
    free(ending);
    return named;
}

static void ask_for_password(struct run *run, bool for_all)
{
    struct job *job = run->job;
    struct passwords *passwords = job->passwords;
    struct password_prompt what = {.asker = &job->asker, .request = job->request, .host_count = 1};
    passwords->prompt_for = for_all ? NULL : run;
    passwords->prompt_hosts =
        for_all ? fold_hosts(job, may_get_shared, &what.host_count) : xstrdup(run->name);
    what.hosts = passwords->prompt_hosts;
    what.question = run->asking->question.is_password ? NULL : run->asking->question.text;
    if (!what.question && !names_login_user(run))
        what.whose = run->asking->question.text;
    what.rejected_by = run->asking->rejections > 0 && !what.question ? run->name : NULL;
    passwords->prompt_follows_rejection = what.rejected_by != NULL;
    passwords->prompt = console_ask_password(job->router->console, &what, on_typed, job);
}

static void serve_question(struct run *run)
{
    struct job *job = run->job;
    struct passwords *passwords = job->passwords;
    struct asking *asking = run->asking;
    bool shares = asking->question.is_password && !asking->on_its_own;
    const struct secret *known = shares                         ? passwords->shared
                                 : asking->question.is_password ? asking->own
                                                                : NULL;
    if (!job->approval || job->halted)
        refuse(run,
               (struct refusal){OUTCOME_NOT_STARTED, "sudo wants a password, but the approval has ended"});
    else if (asking->refusal.why || (shares && passwords->refusal.why))
        refuse(run, asking->refusal.why ? asking->refusal : passwords->refusal);
    else if (known)
        reply(run, known);
    else
        ask_for_password(run, shares);
}

void password_advance(struct job *job)
{
    struct passwords *passwords = job->passwords;
    if (!passwords || passwords->prompt)
        return;
    if (passwords->trying) {
        if (password_is_awaited(passwords->trying))
            serve_question(passwords->trying);
        return;
    }
    /* A short wait lets hosts that need no password finish, so that the prompt names only those that do. */
    size_t open = 0;
    FOR_EACH_RUN (run, job)
        open += password_is_awaited(run);
    if (open < job->in_state[RUN_RUNNING] && passwords->ticks < GATHER_TICKS && !passwords->has_served)
        return;
    FOR_EACH_RUN (run, job) {
        if (!password_is_awaited(run) || passwords->trying || passwords->prompt)
            continue;
        passwords->has_served = true;
        serve_question(run);
    }
}

void password_tick(struct job *job)
{
    struct passwords *passwords = job->passwords;
    if (!passwords || passwords->prompt)
        return;
    if (++passwords->ticks >= TICKS(VERDICT_SECONDS) && passwords->trying)
        end_try(passwords->trying, false);
    job_wake(job);
}

void password_explain(struct run *run, struct result *result)
{
    if (!run->asking)
        return;
    end_try(run, result->outcome == OUTCOME_OK);
    if (result->outcome == OUTCOME_NOT_STARTED && run->asking->refusal.why) {
        result->outcome = run->asking->refusal.outcome;
        problem_set(&result->message, "%s", run->asking->refusal.why);
    }
}

void password_forget_run(struct run *run)
{
    struct passwords *passwords = run->job->passwords;
    if (!run->asking)
        return;
    if (passwords->prompt_for == run)
        password_withdraw(run->job, "the host no longer asks");
    /* With no verdict, it may have been wrong. */
    end_try(run, false);
    wipe(&run->asking->own);
    free(run->asking);
    run->asking = NULL;
}

void password_forget_job(struct job *job)
{
    if (!job->passwords)
        return;
    password_withdraw(job, "the job has ended");
    wipe(&job->passwords->shared);
    free(job->passwords);
    job->passwords = NULL;
}
