/* Every combination of the decision's inputs, against the promises written as conditions for running. */
#include "core/gate/decide.h"
#include "tests/unit/requests.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define CHALLENGE "0123456789abcdef0123456789abcdef"

/* What a reader sees in each request. These are written down, never asked of the code under test. */
enum trait {
    NO_COMMAND = 1 << 0,
    ROOTLY = 1 << 1,    /* some step is privileged */
    OWN_SHELL = 1 << 2, /* some step could as well be run by the agent itself */
    INLINE_CODE = 1 << 3,
    SECRET = 1 << 4,
    AGENT = 1 << 5,
};

static const struct sample {
    const char *members;
    unsigned traits;
} samples[] = {
    {"'action':'ping'", NO_COMMAND},
    {"'action':'cancel','job':'x'", NO_COMMAND},
    {"'argv':['id']", ROOTLY},
    {"'argv':['id'],'run_as':'other'", ROOTLY},
    {"'argv':['id'],'privileged':false", OWN_SHELL},
    {"'pipeline':[['id'],['cat']],'privileged':false", OWN_SHELL},
    {"'argv':['sh','/script'],'privileged':false", OWN_SHELL},
    {"'argv':['sh','-c','id']", ROOTLY | INLINE_CODE},
    {"'argv':['env','sh','-c','id'],'privileged':false", OWN_SHELL | INLINE_CODE},
    {"'argv':['id'],'privileged':false,'forward_agent':true", OWN_SHELL | AGENT},
    {"'argv':['cat'],'secret':{'label':'x'}", ROOTLY | SECRET},
    {"'argv':['cat'],'privileged':false,'secret':{'label':'x'}", SECRET},
    {"'argv':['sh','-c','cat'],'privileged':false,'secret':{'label':'x'}", SECRET | INLINE_CODE},
    {"'steps':[{'argv':['id']},{'argv':['id'],'privileged':false}]", ROOTLY | OWN_SHELL},
    {"'steps':[{'argv':['id']},{'argv':['id'],'privileged':true}],'privileged':false", ROOTLY | OWN_SHELL},
    {"'steps':[{'argv':['id']},{'argv':['perl','-e','1']},{'argv':['id']}]", ROOTLY | INLINE_CODE},
    {"'steps':[{'read':{'path':'/f'}}],'privileged':false", OWN_SHELL},
    {"'steps':[{'write':{'path':'/f','content':'','check':['sh','-c','id']}}]", ROOTLY | INLINE_CODE},
    {"'steps':[{'reboot':{}}]", ROOTLY},
};

enum fact {
    ELIGIBLE = 1 << 0,
    NO_SHELL = 1 << 1,
    PKEXEC = 1 << 2,
    BROKEN = 1 << 3,
    ROOT_LOGIN = 1 << 4,
    LOCAL = 1 << 5,
    GRANTED = 1 << 6,
    RAN_BEFORE = 1 << 7,
    WRONG_FIRST_DIGIT = 1 << 8,
    WRONG_LAST_DIGIT = 1 << 9,
    KEY_WAS_A = 1 << 10,
    SECRET_CAME = 1 << 11,
    ALL_FACTS = 1 << 12,
};

static struct rules rules_of(unsigned facts)
{
    return (struct rules){
        .policy = {.unattended_eligible = facts & ELIGIBLE,
                   .no_shell = facts & NO_SHELL,
                   .use_pkexec = facts & PKEXEC},
        .policy_is_broken = facts & BROKEN,
        .login_is_root = facts & ROOT_LOGIN,
        .local = facts & LOCAL,
    };
}

static enum verdict verdict_for(const struct request *request, unsigned facts, enum consent_kind kind)
{
    struct rules rules = rules_of(facts);
    struct answer answer = {.challenge = CHALLENGE, .grant = facts & KEY_WAS_A};
    if (facts & WRONG_FIRST_DIGIT)
        answer.challenge[0] = 'f';
    if (facts & WRONG_LAST_DIGIT)
        answer.challenge[TOKEN_SIZE - 2] = '0';
    struct consent consent = {
        .kind = kind,
        .session_has_grant = facts & GRANTED,
        .token_has_run = facts & RAN_BEFORE,
        .challenge = kind == CONSENT_BY_KEY ? CHALLENGE : NULL,
        .answer = kind == CONSENT_BY_KEY ? &answer : NULL,
        .secret_arrived = facts & SECRET_CAME,
    };
    return decide(&rules, request, &consent);
}

static bool host_takes_grants(unsigned facts)
{
    return (facts & (ELIGIBLE | BROKEN | ROOT_LOGIN | LOCAL)) == ELIGIBLE;
}

static unsigned only_if(bool condition, enum verdict verdict)
{
    return condition ? 1U << verdict : 0;
}

/* The set of right verdicts: every objection that is true, in no order; or, with none, what was asked for. */
static unsigned right_verdicts(unsigned traits, unsigned facts, enum consent_kind kind)
{
    bool by_key = kind == CONSENT_BY_KEY;
    bool by_grant = kind == CONSENT_BY_GRANT;
    bool may_go_unwatched = host_takes_grants(facts) && !(traits & (ROOTLY | SECRET | AGENT));
    unsigned objections =
        only_if(by_grant && !(may_go_unwatched && (facts & GRANTED)), REFUSED_NO_GRANT) |
        only_if(by_key && (facts & (WRONG_FIRST_DIGIT | WRONG_LAST_DIGIT)), REFUSED_CHALLENGE) |
        only_if(by_key && (traits & SECRET) && !(facts & SECRET_CAME), REFUSED_NO_SECRET) |
        only_if(facts & RAN_BEFORE, REFUSED_REPEAT) |
        only_if((traits & INLINE_CODE) && (facts & NO_SHELL), REFUSED_SHELL) |
        only_if((traits & OWN_SHELL) && (facts & LOCAL), REFUSED_LOCAL) |
        only_if(traits & NO_COMMAND, REFUSED_NOT_A_COMMAND) | only_if(facts & BROKEN, REFUSED_BROKEN_POLICY);
    if (objections)
        return objections;
    bool makes_grant = by_key && (facts & KEY_WAS_A) && may_go_unwatched;
    return only_if(!by_key && !by_grant, VERDICT_OFFER) | only_if(makes_grant, VERDICT_RUN_AND_GRANT) |
           only_if((by_key || by_grant) && !makes_grant, VERDICT_RUN);
}

static void test_g1_g7_every_combination_gets_a_right_verdict(void **)
{
    unsigned seen = 0;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct request *request = accepted(samples[i].members);
        for (unsigned facts = 0; facts < ALL_FACTS; facts++) {
            for (enum consent_kind kind = CONSENT_NOT_YET; kind <= CONSENT_BY_KEY; kind++) {
                enum verdict verdict = verdict_for(request, facts, kind);
                if (!(right_verdicts(samples[i].traits, facts, kind) & 1U << verdict))
                    fail_msg("%s, facts %#x, consent %d: verdict %d", samples[i].members, facts, kind,
                             verdict);
                seen |= 1U << verdict;
            }
        }
        request_free(request);
    }
    assert_int_equal(seen, (2U << REFUSED_NO_SECRET) - 1);
}

static void test_c4_a_host_says_eligible_only_where_a_grant_can_hold(void **)
{
    for (unsigned facts = 0; facts < GRANTED; facts++) {
        struct rules rules = rules_of(facts);
        assert_int_equal(rules_allow_grants(&rules), host_takes_grants(facts));
    }
}

static void test_each_refusal_has_its_own_words(void **)
{
    static const char *const words[] = {
        [REFUSED_NOT_A_COMMAND] = "exec",   [REFUSED_REPEAT] = "already run",
        [REFUSED_LOCAL] = "your own shell", [REFUSED_SHELL] = "code to perl;",
        [REFUSED_NO_GRANT] = "no grant",    [REFUSED_CHALLENGE] = "offer",
        [REFUSED_NO_SECRET] = "secret",
    };
    struct request *request = accepted("'argv':['perl','-e','1']");
    for (enum verdict verdict = REFUSED_NOT_A_COMMAND; verdict <= REFUSED_NO_SECRET; verdict++) {
        struct problem problem;
        explain_refusal(verdict, request, &problem);
        assert_non_null(strstr(problem.text, words[verdict]));
    }
    request_free(request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_g1_g7_every_combination_gets_a_right_verdict),
        cmocka_unit_test(test_c4_a_host_says_eligible_only_where_a_grant_can_hold),
        cmocka_unit_test(test_each_refusal_has_its_own_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
