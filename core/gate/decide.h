/* The gate's decision (G1, G7). It depends on its arguments alone, and only a RUN verdict runs anything. */
#pragma once

#include "core/wire/messages.h"
#include "hostsdb/policy.h"

/* Fixed when the gate starts (C4). */
struct rules {
    struct policy policy;
    bool policy_is_broken;
    bool login_is_root;
    bool local;
};

enum consent_kind {
    CONSENT_NOT_YET,  /* the router asks for an offer */
    CONSENT_BY_GRANT, /* it says "use your grant" */
    CONSENT_BY_KEY,   /* it brings the operator's answer */
};

struct consent {
    enum consent_kind kind;
    bool session_has_grant;
    bool token_has_run;
    /* For CONSENT_BY_KEY: */
    const char *challenge; /* the one that this gate offered */
    const struct answer *answer;
    bool secret_arrived;
};

enum verdict {
    VERDICT_OFFER,
    VERDICT_RUN,
    VERDICT_RUN_AND_GRANT,
    REFUSED_BROKEN_POLICY,
    REFUSED_NOT_A_COMMAND,
    REFUSED_REPEAT,
    REFUSED_LOCAL,
    REFUSED_SHELL,
    REFUSED_NO_GRANT,
    REFUSED_CHALLENGE,
    REFUSED_NO_SECRET,
};

enum verdict decide(const struct rules *rules, const struct request *request, const struct consent *consent);

/* Whether this host may hold grants at all. */
bool rules_allow_grants(const struct rules *rules);

/* Words any refusal but that of a broken policy, whose words are the policy's problem. */
void explain_refusal(enum verdict verdict, const struct request *request, struct problem *problem);
