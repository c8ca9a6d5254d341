/* Every field of every kind of request, spoiled one at a time; and the edges of what the validator takes. */
#include "core/base/strlist.h"
#include "tests/unit/requests.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

#define SOURCE                                                                                               \
    "'source':{'name':'a','size':1,'sha256':"                                                                \
    "'0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'}"
#define OPTIONS "'mode':'0644','owner':'a:b','validate':['v','{}'],'check':['c']"
#define WRITE(members) "'steps':[{'write':{'path':'/a'," members "}}]"

static const char *const whole_requests[] = {
    "'id':'i','action':'exec','host':'h','argv':['a','b'],'privileged':true,'run_as':'u','env':{'LC_ALL':'C'},"
    "'cwd':'/','stdin':'x','reason':'r','session':'s','requester':'r','forward_agent':false,'time_limit':1,"
    "'rollout':{'first':1,'batch':1,'max_failures':0},'secret':{'label':'l','fd':true},"
    "'reply':{'within_ms':0,'fold':1,'stream':true,'progress':true}",
    "'hosts':['a','b'],'pipeline':[['a'],['b']]",
    "'steps':[{'argv':['a'],'privileged':true,'run_as':'u','env':{'TZ':'t'},'cwd':'/','stdin':'x',"
    "'keep_going':true,'takes_secret':false},{'pipeline':[['a']]},{'reboot':{}},"
    "{'read':{'path':'/a','offset':0,'length':1}},{'write':{'path':'/a','content':'x'," OPTIONS "}},"
    "{'write':{'path':'/a'," SOURCE "}},{'edit':{'path':'/a','old':'x','new':'y'," OPTIONS "}}]",
    "'action':'wait','job':'j','page':{'stream':'stderr','offset':0,'length':1}",
    "'action':'note','host':'h','note':{'description':'d','os':'o'}",
};

static bool is_accepted(json_object *json)
{
    struct request *request = request_validate(json, &(struct problem){});
    request_free(request);
    return request != NULL;
}

struct place {
    json_object *root;
    json_object *parent; /* NULL: the value is the root */
    const char *key;     /* NULL: the parent is an array */
    size_t index;
    json_object *value;
};

static void put(const struct place *place, json_object *value)
{
    if (place->key)
        json_object_object_add(place->parent, place->key, value);
    else
        json_object_array_put_idx(place->parent, place->index, value);
}

static void expect_with(const struct place *place, json_object *replacement, bool expected)
{
    json_object_get(place->value);
    put(place, replacement);
    if (is_accepted(place->root) != expected)
        fail_msg("%s: %s", expected ? "refused" : "accepted", js_print(place->root, NULL));
    put(place, place->value);
}

static void for_each_place(void (*spoil)(const struct place *place))
{
    for (size_t i = 0; i < COUNT_OF(whole_requests); i++) {
        json_object *root = json_of(whole_requests[i]);
        assert_true(is_accepted(root));
        struct place places[128] = {{.root = root, .value = root}};
        size_t count = 1;
        for (struct place *place = places; place < places + count; place++) {
            json_object *value = place->value;
            assert_true(count + 32 <= COUNT_OF(places));
            for (size_t index = 0; index < js_length(value); index++)
                places[count++] =
                    (struct place){root, value, NULL, index, json_object_array_get_idx(value, index)};
            struct json_object_iter member;
            if (json_object_is_type(value, json_type_object))
                json_object_object_foreachC(value, member) places[count++] =
                    (struct place){root, value, member.key, 0, member.val};
            spoil(place);
        }
        json_object_put(root);
    }
}

static void give_wrong_type(const struct place *place)
{
    if (place->parent)
        expect_with(place, json_object_new_double(1.5), false);
}

static void test_a_value_of_the_wrong_type_is_refused_anywhere(void **)
{
    for_each_place(give_wrong_type);
    json_object *list = js_array();
    assert_false(is_accepted(list));
    json_object_put(list);
}

static void add_unknown_field(const struct place *place)
{
    if (!json_object_is_type(place->value, json_type_object))
        return;
    js_set_string(place->value, "unattended_eligible", "yes");
    if (is_accepted(place->root))
        fail_msg("accepted: %s", js_print(place->root, NULL));
    json_object_object_del(place->value, "unattended_eligible");
}

static void test_c4_an_unknown_field_is_refused_anywhere(void **)
{
    for_each_place(add_unknown_field);
}

static void append_bad_characters(const struct place *place)
{
    static const char *const any_text[] = {"stdin", "content", "old", "new", NULL};
    static const char *const endings[] = {"\033", "\r", "\xE2\x80\xAE", "\xE2\x80\x8B", "\xFF"};
    for (size_t i = 0; json_object_is_type(place->value, json_type_string) && i < COUNT_OF(endings); i++) {
        char *text = xasprintf("%s%s", json_object_get_string(place->value), endings[i]);
        bool is_utf8 = endings[i][0] != '\xFF';
        expect_with(place, json_object_new_string(text),
                    is_utf8 && place->key && is_one_of(place->key, any_text));
        free(text);
    }
}

static void test_c6_only_input_and_file_text_may_hold_hidden_characters(void **)
{
    for_each_place(append_bad_characters);
}

/* `refusal` is part of the message, or NULL if the request is good. */
static void expect(const char *members, const char *refusal)
{
    struct problem problem = {""};
    struct request *request = validate(members, &problem);
    if (refusal ? request || !strstr(problem.text, refusal) : !request)
        fail_msg("%s: expected %s, got: %s", members, refusal ? refusal : "no refusal", problem.text);
    request_free(request);
}

static void test_each_rule_has_a_case_on_either_side(void **)
{
    static const char *const cases[][2] = {
        {"'action':'wait','job':'j','page':{'stream':'stdout'}"},
        {"'action':'note','host':'a','note':{'os':''}"},
        {"'action':'note','hosts':['a'],'note':{'os':'o'}", "a note needs"},
        {"'action':'note','note':{'os':'o'}", "a note needs"},
        {"'command':1", "unknown field \"command\""},
        {"'steps':[{'command':'df -h'}]", "[\"df\",\"-h\"]"},
        {"'steps':[{'argv':['a'],'pipeline':[]}]"},
        {"'steps':[{'pipeline':[]}]", "is empty"},
        {"'argv':['/my tools/df']"},
        {"'argv':['my df','-h']"},
        {"'argv':['sudo'],'privileged':false", "run_as"},
        {"'argv':['su','bob'],'privileged':false", "run_as"},
        {"'argv':['a'],'run_as':''", "user's name"},
        {"'argv':['a'],'run_as':'-s'", "user's name"},
        {"'argv':['a'],'env':{'TZ':null}"},
        {"'argv':['a'],'env':{'LC_':'x'}", "may set only"},
        {"'argv':['a'],'env':{'LC_ABCDEFGHIJKLMNOPQRSTUVWXYZABC':'x'}", "may set only"},
        {"'steps':[{'read':{'path':'/a'}}],'stdin':'x'", "in the step that reads it"},
        {"'steps':[{'argv':['a'],'stdin':'y'}],'stdin':'x'", "in the step that reads it"},
        {"'steps':[{'reboot':{},'run_as':'root'}]"},
        {"'steps':[{'reboot':{},'run_as':'bob'}]", "needs root"},
        {"'steps':[{'read':{'path':'/a'},'takes_secret':true}]", "for commands"},
        {"'steps':[{'edit':{'path':'/a','old':'x'}}]", "\"new\""},
        {"'steps':[{'write':{'path':'/a'," SOURCE "}},{'write':{'path':'/b'," SOURCE "}}]", "only one step"},
        {WRITE("'content':''," SOURCE), "either"},
        {WRITE("'content':'','validate':'nginx -t'"), "\"validate\": [\"nginx\",\"-t\"]"},
        {WRITE("'content':'','check':'a | b'"), "one command in \"check\""},
        {WRITE("'source':{}"), "\"source\" needs"},
        {WRITE("'source':{'name':'a'}"), "\"source\" needs"},
        {WRITE("'source':{'name':'a','size':0}"), "\"source\" needs"},
        {WRITE("'content':'','mode':'07777'")},
        {WRITE("'content':'','mode':'64'"), "octal"},
        {WRITE("'content':'','mode':'000644'"), "octal"},
        {WRITE("'content':'','mode':'10000'"), "octal"},
        {WRITE("'content':'','owner':'root'")},
        {WRITE("'content':'','owner':':root'")},
        {WRITE("'content':'','owner':'a b:root'"), "USER:GROUP"},
        {WRITE("'content':'no marker'") ",'secret':{'label':'l'}", "unclear"},
        {"'steps':[{'argv':['a'],'takes_secret':true},{'argv':['b'],'takes_secret':true}],'secret':{'label':'l'}",
         "unclear"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(cases[i][0], cases[i][1]);
}

static void test_each_count_is_taken_at_its_limit_and_refused_past_it(void **)
{
    static const struct {
        const char *start, *item, *end;
        int most;
        const char *at_limit, *past_limit;
    } cases[] = {
        {"'steps':[", "{'argv':['@@']}", "]", 64, NULL, "the limit is 64"},
        {"'pipeline':[", "['@@']", "]", 32, NULL, "limit of 32"},
        {"'argv':['a'],'env':{", "'LC_@@':''", "}", 32, NULL, "limit of 32"},
        /* A refusal repeats the corrected command only while that is short. */
        {"'privileged':false,'argv':['sudo',", "'@@'", "]", 30, "[\"AA\"", "run_as"},
        {"'command':'a ", "@@", "'", 85, "[\"a\",", "each word on its own"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf items = {};
        for (int count = 0; count <= cases[i].most; count++) {
            buf_printf(&items, "%s%s", count > 0 ? "," : "", cases[i].item);
            memcpy(strchr(items.data, '@'), (char[]){(char)('A' + count / 26), (char)('A' + count % 26)}, 2);
            char *members = xasprintf("%s%s%s", cases[i].start, items.data, cases[i].end);
            expect(members, count < cases[i].most ? cases[i].at_limit : cases[i].past_limit);
            free(members);
        }
        buf_free(&items);
    }
}

static void test_c14_the_secret_goes_only_to_the_steps_that_ask_for_it(void **)
{
    static const char *const cases[][2] = {
        {"{'argv':['a']},{'argv':['b'],'takes_secret':true},{'argv':['c']}", "-+-"},
        {"{'read':{'path':'/a'}},{'argv':['{{secret}}']}", "-+"},
        {"{'edit':{'path':'/a','old':'x','new':'{{secret}}'}}", "+"},
        {"{'edit':{'path':'/a','old':'{{secret}}','new':'x'}},{'argv':['a']}", "-+"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *members = xasprintf("'secret':{'label':'l'},'steps':[%s]", cases[i][0]);
        struct request *request = accepted(members);
        for (size_t step = 0; cases[i][1][step]; step++)
            assert_int_equal(request_fields(request)->steps[step].takes_secret, cases[i][1][step] == '+');
        request_free(request);
        free(members);
    }
}

static void test_c1_a_gate_gets_the_steps_as_they_came_and_no_host_names(void **)
{
    struct request *request = accepted(
        "'id':'i','hosts':['a'],'rollout':{},'cwd':null,'steps':[{'pipeline':[['a'],['b']]}],'stdin':'x'");
    json_object *sent = request_for_gate(request);
    json_object *expected = json_of("'id':'i','steps':[{'pipeline':[['a'],['b']]}],'stdin':'x'");
    assert_true(json_object_equal(sent, expected));
    assert_string_equal(request_fields(request)->steps[0].input.data, "x");
    assert_int_equal(step_result_stages(&request_fields(request)->steps[0]), 2);
    json_object_put(expected);
    json_object_put(sent);
    request_free(request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_value_of_the_wrong_type_is_refused_anywhere),
        cmocka_unit_test(test_c4_an_unknown_field_is_refused_anywhere),
        cmocka_unit_test(test_c6_only_input_and_file_text_may_hold_hidden_characters),
        cmocka_unit_test(test_each_rule_has_a_case_on_either_side),
        cmocka_unit_test(test_each_count_is_taken_at_its_limit_and_refused_past_it),
        cmocka_unit_test(test_c14_the_secret_goes_only_to_the_steps_that_ask_for_it),
        cmocka_unit_test(test_c1_a_gate_gets_the_steps_as_they_came_and_no_host_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
