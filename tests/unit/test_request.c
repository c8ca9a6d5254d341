#include "core/request/advice.h"
#include "core/request/describe.h"
#include "core/request/outcome.h"
#include "core/router/freshness.h"
#include "tests/unit/requests.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void test_each_refusal_names_its_cause(void **)
{
    static const char *const cases[][2] = {
        {"{'argv':['id']}", "\"time\" is missing"},
        {"{'argv':['id'],'time':'today'}", "\"time\" cannot be read"},
        {"'argv':['id'],'colour':1", "unknown field \"colour\""},
        {"'action':'dance'", "unknown action"},
        {"'command':'df  -h'", "[\"df\",\"-h\"]"},
        {"'command':'ls | wc'", "\"pipeline\""},
        {"'argv':'df -h'", "[\"df\",\"-h\"]"},
        {"'argv':['df -h']", "[\"df\",\"-h\"]"},
        {"'argv':['/bin/df -h']", "[\"/bin/df\",\"-h\"]"},
        {"'argv':['sudo','id'],'privileged':false", "\"privileged\": true, \"argv\": [\"id\"]"},
        {"'argv':['/bin/su','-'],'privileged':false", "run_as"},
        {"'argv':[]", "starts with a program"},
        {"'argv':['']", "must start with a program"},
        {"'argv':['-u']", "must start with a program"},
        {"'argv':['id',1]", "wrong type"},
        {"'argv':['id',null]", "wrong type"},
        {"'argv':['echo','a\\nb']", "\"stdin\""},
        {"'argv':['echo','a\\u0000b']", "U+0000"},
        {"'argv':['echo','\\u202e']", "U+202E"},
        {"'argv':['echo','\\ud800']", "U+FFFD"},
        {"'argv':['id'],'reason':'a\\u001b[2J'", "U+001B"},
        {"'argv':['id'],'reason':'a\\nb'", "newline"},
        {"'argv':['id'],'privileged':'false'", "wrong type"},
        {"'argv':['id'],'pipeline':[['id']]", "not both"},
        {"'argv':['id'],'steps':[]", "exactly one"},
        {"'reason':'nothing'", "exactly one"},
        {"'pipeline':['id']", "array of arrays"},
        {"'pipeline':{}", "wrong type"},
        {"'argv':['id'],'hosts':[]", "\"hosts\" is empty"},
        {"'argv':['id'],'hosts':[1]", "wrong type"},
        {"'argv':['id'],'hosts':['a'],'host':'b'", "not both"},
        {"'argv':['id'],'env':{'LD_PRELOAD':'x'}", "LD_PRELOAD"},
        {"'argv':['id'],'env':{'LC_A=B':'x'}", "may set only"},
        {"'argv':['id'],'env':{'TZ':1}", "wrong type"},
        {"'argv':['id'],'cwd':'~'", "absolute"},
        {"'argv':['id'],'run_as':'#-1'", "user's name"},
        {"'argv':['id'],'run_as':'bob','privileged':false", "needs \"privileged\""},
        {"'argv':['id'],'forward_agent':true", "unprivileged"},
        {"'argv':['id'],'time_limit':604801", "from 1 to 604800"},
        {"'argv':['id'],'time_limit':1.5", "wrong type"},
        {"'argv':['id'],'rollout':{'batch':0}", "\"batch\" must be"},
        {"'argv':['id'],'rollout':{'size':1}", "unknown field \"size\""},
        {"'argv':['id'],'job':'j'", "wait and cancel"},
        {"'argv':['id'],'page':{}", "action wait"},
        {"'argv':['id'],'note':{}", "action note"},
        {"'action':'wait'", "\"job\""},
        {"'action':'wait','job':'j','page':{'stream':'stdin'}", "\"stderr\""},
        {"'action':'note','host':'a'", "a note needs"},
        {"'steps':[]", "at least 1"},
        {"'steps':[{}]", "step 1: the step is empty"},
        {"'steps':['id']", "must be an object"},
        {"'steps':[{'argv':['id']},{'argv':['id'],'reboot':{}}]", "step 2: the step does several"},
        {"'steps':[{'argv':['id']},{'argv':['id']}],'stdin':'x'", "in the step that reads it"},
        {"'steps':[{'reboot':{'now':true}}]", "takes no fields"},
        {"'steps':[{'reboot':{}}],'privileged':false", "needs root"},
        {"'steps':[{'read':{}}]", "needs a \"path\""},
        {"'steps':[{'read':{'path':'/a'},'stdin':'x'}]", "for commands"},
        {"'steps':[{'write':{'path':'/a'}}]", "either \"content\" or \"source\""},
        {"'steps':[{'write':{'path':'/a','content':'','mode':420}}]", "such as \"0644\""},
        {"'steps':[{'write':{'path':'/a','content':'','mode':'0999'}}]", "octal"},
        {"'steps':[{'write':{'path':'/a','content':'','owner':'--reference=x'}}]", "USER:GROUP"},
        {"'steps':[{'write':{'path':'/a','content':'','owner':'root:'}}]", "USER:GROUP"},
        {"'steps':[{'write':{'path':'/a','source':{'name':'a','size':1,'sha256':'ab'}}}]", "sha256"},
        {"'steps':[{'edit':{'path':'/a','old':'','new':'b'}}]", "exactly once"},
        {"'argv':['cat'],'secret':{}", "needs a \"label\""},
        {"'argv':['cat'],'secret':{'label':'l'},'stdin':'x'", "\"fd\": true"},
        {"'steps':[{'argv':['a']},{'argv':['b']}],'secret':{'label':'l'}", "unclear what gets the secret"},
        {"'steps':[{'argv':['a'],'takes_secret':true}]", "needs \"secret\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct problem problem = {""};
        if (validate(cases[i][0], &problem) || !strstr(problem.text, cases[i][1]))
            fail_msg("%s: expected %s, got: %s", cases[i][0], cases[i][1], problem.text);
    }
}

static void test_empty_and_null_fields_count_as_absent(void **)
{
    struct request *request =
        accepted("'argv':['id'],'pipeline':[],'host':'','env':{},'reason':'','cwd':null,'version':[1]");
    const struct request_fields *fields = request_fields(request);
    assert_true(fields->privileged);
    assert_int_equal(fields->hosts.count, 0);
    assert_int_equal(fields->time_limit, 3600);
    assert_int_equal(strlen(fields->id), 36);
    assert_null(fields->reason);
    assert_false(request_is_grantable(request));
    request_free(request);
}

static void test_steps_inherit_the_requests_settings(void **)
{
    struct request *request =
        accepted("'run_as':'www','cwd':'/srv','env':{'TZ':'UTC','LANG':'C'},'steps':["
                 "{'argv':['a']},{'argv':['b'],'privileged':false,'env':{'TZ':'CET'}}]");
    const struct step *steps = request_fields(request)->steps;
    assert_string_equal(steps[0].run_as, "www");
    assert_null(steps[1].run_as);
    assert_string_equal(steps[1].cwd, "/srv");
    assert_int_equal(steps[1].env.count, 2);
    assert_string_equal(steps[1].env.items[0], "LANG=C");
    assert_string_equal(steps[1].env.items[1], "TZ=CET");
    request_free(request);
}

static void test_c8_only_plain_unprivileged_requests_are_grantable(void **)
{
    static const char *const requests[] = {
        "'privileged':false,'argv':['id']",
        "'privileged':false,'argv':['id'],'forward_agent':true",
        "'privileged':false,'argv':['id'],'secret':{'label':'l'}",
        "'privileged':false,'steps':[{'argv':['id']},{'argv':['id'],'privileged':true}]",
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct request *request = accepted(requests[i]);
        assert_int_equal(request_is_grantable(request), i == 0);
        request_free(request);
    }
}

static void test_the_secret_goes_to_the_marker_and_no_text_goes_to_the_log(void **)
{
    struct request *request = accepted("'secret':{'label':'l'},'steps':[{'write':{'path':'/a','content':"
                                       "'private={{secret}}'}},{'argv':['reload'],'stdin':'private'}]");
    assert_true(request_fields(request)->steps[0].takes_secret);
    assert_false(request_fields(request)->steps[1].takes_secret);
    json_object *logged = describe_steps_for_audit(request);
    assert_null(strstr(js_print(logged, NULL), "private"));
    assert_non_null(strstr(js_print(logged, NULL), "\"size\":18"));
    json_object_put(logged);
    request_free(request);
}

static void test_inline_code_and_literal_shell_words_are_noticed(void **)
{
    static const char *const cases[][3] = {
        {"'argv':['bash','-lc','ls *']", "bash", NULL},
        {"'argv':['bash','-o','pipefail','-c','x']", "bash", NULL},
        {"'argv':['env','A=b','nice','/usr/bin/python3.11','-c','x']", "python3.11", NULL},
        {"'argv':['env','-S','sh -c x']", "env -S", NULL},
        {"'argv':['su','bob','-c','x']", "su", NULL},
        {"'argv':['awk','{print}']", "awk", NULL},
        {"'argv':['sh'],'stdin':'id'", "sh", NULL},
        {"'pipeline':[['curl','x'],['bash','-']]", "bash", NULL},
        {"'argv':['bash','/opt/job.sh','-c']", NULL, NULL},
        {"'argv':['python3','-m','json.tool'],'stdin':'{}'", NULL, NULL},
        {"'argv':['ls','-c','bash']", NULL, NULL},
        {"'argv':['rm','-f','/var/log/*.gz']", NULL, "/var/log/*.gz"},
        {"'argv':['ls','|','wc']", NULL, "|"},
        {"'argv':['echo','$HOME']", NULL, "$HOME"},
        {"'argv':['find','/','-name','*.gz','-exec','ls','{}',';']", NULL, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct request *request = accepted(cases[i][0]);
        const struct step *step = request_fields(request)->steps;
        const char *found[] = {step_inline_interpreter(step), step_literal_shell_word(step)};
        for (size_t kind = 0; kind < 2; kind++)
            if (strcmp(found[kind] ? found[kind] : "", cases[i][kind + 1] ? cases[i][kind + 1] : "") != 0)
                fail_msg("%s: found %s", cases[i][0], found[kind] ? found[kind] : "nothing");
        request_free(request);
    }
}

static void test_sigpipe_fails_only_the_last_stage(void **)
{
    assert_int_equal(pipeline_exit_code((struct stage_end[]){{141, 13}, {0, 0}}, 2), 0);
    assert_int_equal(pipeline_exit_code((struct stage_end[]){{0, 0}, {141, 13}}, 2), 141);
    assert_int_equal(pipeline_exit_code((struct stage_end[]){{2, 0}, {0, 0}}, 2), 2);
}

static bool is_fresh(struct freshness *freshness, const char *id, time_t time, time_t now)
{
    struct problem problem;
    return freshness_check(freshness, &(struct request_fields){.id = id, .has_time = true, .time = time}, now,
                           &problem);
}

static void test_c3_a_request_is_never_fresh_twice(void **)
{
    enum {
        MOST_IDS = 160
    };
    struct freshness *freshness = freshness_new(1000, MOST_IDS);
    assert_false(is_fresh(freshness, "older than the router", 999, 1000));
    assert_true(is_fresh(freshness, "at its start", 1000, 1060));
    assert_false(is_fresh(freshness, "at its start", 1000, 1060));
    assert_false(is_fresh(freshness, "late", 1000, 1061));
    assert_false(is_fresh(freshness, "early", 2061, 2000));
    assert_true(
        freshness_check(freshness, &(struct request_fields){.id = "ping"}, 2000, &(struct problem){}));
    assert_true(is_fresh(freshness, "victim", 2060, 2000));
    /* A flood cannot push an id out while its time would still pass: it is turned away first. */
    int taken = 0;
    for (time_t now = 2000; now <= 2120; now++) {
        for (int i = 0; i < MOST_IDS / 4; i++) {
            char *id = xasprintf("%d at %d", i, (int)now);
            taken += is_fresh(freshness, id, now, now);
            free(id);
        }
        assert_false(is_fresh(freshness, "victim", 2060, now));
    }
    assert_in_range(taken, MOST_IDS, 2 * MOST_IDS);
    assert_true(is_fresh(freshness, "after the flood", 2121, 2121));
    freshness_free(freshness);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_refusal_names_its_cause),
        cmocka_unit_test(test_empty_and_null_fields_count_as_absent),
        cmocka_unit_test(test_steps_inherit_the_requests_settings),
        cmocka_unit_test(test_c8_only_plain_unprivileged_requests_are_grantable),
        cmocka_unit_test(test_the_secret_goes_to_the_marker_and_no_text_goes_to_the_log),
        cmocka_unit_test(test_inline_code_and_literal_shell_words_are_noticed),
        cmocka_unit_test(test_sigpipe_fails_only_the_last_stage),
        cmocka_unit_test(test_c3_a_request_is_never_fresh_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
