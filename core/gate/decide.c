#include "core/gate/decide.h"

#include "core/request/advice.h"

#include <nettle/memops.h>

static bool has_plain_unprivileged_step(const struct request_fields *fields)
{
    for (size_t i = 0; i < fields->step_count; i++)
        if (!fields->steps[i].privileged && !fields->steps[i].takes_secret)
            return true;
    return false;
}

static const char *inline_interpreter(const struct request_fields *fields)
{
    const char *interpreter = NULL;
    for (size_t i = 0; i < fields->step_count && !interpreter; i++)
        interpreter = step_inline_interpreter(&fields->steps[i]);
    return interpreter;
}

bool rules_allow_grants(const struct rules *rules)
{
    return rules->policy.unattended_eligible && !rules->policy_is_broken && !rules->login_is_root &&
           !rules->local;
}

enum verdict decide(const struct rules *rules, const struct request *request, const struct consent *consent)
{
    const struct request_fields *fields = request_fields(request);
    if (rules->policy_is_broken)
        return REFUSED_BROKEN_POLICY;
    if (fields->action != ACTION_EXEC)
        return REFUSED_NOT_A_COMMAND;
    if (consent->token_has_run)
        return REFUSED_REPEAT;
    if (rules->local && has_plain_unprivileged_step(fields))
        return REFUSED_LOCAL;
    if (rules->policy.no_shell && inline_interpreter(fields))
        return REFUSED_SHELL;

    if (consent->kind == CONSENT_NOT_YET)
        return VERDICT_OFFER;

    bool grantable = rules_allow_grants(rules) && request_is_grantable(request);
    if (consent->kind == CONSENT_BY_GRANT)
        return grantable && consent->session_has_grant ? VERDICT_RUN : REFUSED_NO_GRANT;

    if (!memeql_sec(consent->challenge, consent->answer->challenge, TOKEN_SIZE))
        return REFUSED_CHALLENGE;
    if (fields->secret_label && !consent->secret_arrived)
        return REFUSED_NO_SECRET;
    return grantable && consent->answer->grant ? VERDICT_RUN_AND_GRANT : VERDICT_RUN;
}

void explain_refusal(enum verdict verdict, const struct request *request, struct problem *problem)
{
    static const char *const words[] = {
        [REFUSED_NOT_A_COMMAND] = "a gate takes only the action exec",
        [REFUSED_REPEAT] = "this job has already run here, and one approval is one run; send a new request",
        [REFUSED_LOCAL] = "an unprivileged command on this machine needs no gate: run it in your own shell, "
                          "or name a remote host",
        [REFUSED_NO_GRANT] = "this session holds no grant here that covers the request; send it again, and "
                             "the operator will be asked",
        [REFUSED_CHALLENGE] = "the answer does not belong to this host's offer; send the request again",
        [REFUSED_NO_SECRET] = "the secret was empty or did not arrive; send the request again",
    };
    if (verdict == REFUSED_SHELL)
        problem_set(problem,
                    "this host's policy has no_shell, and the request hands code to %s; send the commands "
                    "themselves, as argv, pipeline or steps",
                    inline_interpreter(request_fields(request)));
    else
        problem_set(problem, "%s", words[verdict]);
}
