#include "core/admin/policy_edit.h"
#include "hostsdb/document.h"
#include "hostsdb/hostsdb.h"
#include "hostsdb/policy.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#undef fail
#include <cmocka.h>

/* The cases are written with ' for ", to stay readable. */
static struct buf quoted(const char *text)
{
    struct buf json = {};
    buf_puts(&json, "");
    for (; *text; text++)
        buf_putc(&json, *text == '\'' ? '"' : *text);
    return json;
}

static void test_hand_written_forms_read_as_the_clean_file(void **)
{
    static const char *const forms[] = {
        "{'policy': {'no_shell': true}}",
        "\xEF\xBB\xBF{\r\n'policy': {'no_shell': true}\r\n}\r\n",
        "// a: b\n{'policy': /* c: */ {'no_shell' /* : */ : // d:\n true,},} // no newline",
        "{'policy': {/** a **/ 'no_shell': true /* b */}}",
        "{'policy': {/***/ 'no_shell': true /**/}}",
        "{'hosts': {'a': {'description': 'http://x/**/ a: b', 'os': null}}, 'policy': {'no_shell': true}}",
        "{'hosts': {'a': {'last_connected': 'x', 'uid': '1', 'version': '2'}},"
        " 'policy': {'confirm_unprivileged': false, 'no_shell': true}}",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct buf text = quoted(forms[i]);
        struct problem problem;
        struct policy policy = {};
        json_object *document = document_parse(text.data, text.len, &problem);
        struct hostsdb *db = hostsdb_parse(text.data, text.len, &problem);
        if (!db || !policy_from_document(document, &policy, &problem))
            fail_msg("%s: %s", forms[i], problem.text);
        assert_true(policy.no_shell && !policy.unattended_eligible && !policy.use_pkexec);
        hostsdb_free(db);
        json_object_put(document);
        buf_free(&text);
    }
}

static void test_c4_doubtful_files_are_refused_with_their_cause(void **)
{
    static const char *const cases[][2] = {
        {"", "expected one JSON object"},
        {"[]", "expected one JSON object"},
        {"{\n'hosts': {}\n'groups': {}}", "line 3: broken JSON"},
        {"{\n'hosts': {\n", "line 2: broken JSON: the file ends"},
        {"{}\n{'policy': {'no_shell': true}}", "line 2: broken JSON: text follows"},
        {"{}, {}", "expected one JSON object"},
        {"{}]", "text follows"},
        {"{} /* open", "the file ends"},
        {"{\n'hosts': {'a': {'os': '\xe9'}}}", "line 2: the text is not UTF-8"},
        {"{'policy': {'no_shell': true,\n'no_shell': false}}", "line 2: the key \"no_shell\" appears twice"},
        {"{'policy': {'no_shell': true, 'no_\\u0073hell': false}}", "twice"},
        {"{'policy': {'no_shell': true}, 'policy' /* : */ : {}}", "twice"},
        {"{'policy': {'unattended_eligible': 'false'}}", "wrong type"},
        {"{'policy': {'no_shell': 1}}", "wrong type"},
        {"{'policy': {'no_shell': null}}", "null"},
        {"{'policy': []}", "wrong type"},
        {"{'policy': {'noshell': true}}", "unknown key \"noshell\""},
        {"{'polcy': {'no_shell': true}}", "unknown key \"polcy\""},
        {"{'no_shell': true}", "belongs inside \"policy\""},
        {"{'policy': {'escalation': 'doas'}}", "doas"},
        {"{'hosts': {'a': {'unattended_eligible': false}}}", "belongs on that host"},
        {"{'hosts': {'a': {'policy': {'unattended_eligible': true}}}}", "belongs on that host"},
        {"{'hosts': {'a': {}, 'A.': {}}}", "same host"},
        {"{'hosts': {'a': {'port': '22'}}}", "wrong type"},
        {"{'hosts': {'a': {'port': 65536}}}", "65535"},
        {"{'hosts': {'a': {'address': '-oProxyCommand=x'}}}", "not a valid host name"},
        {"{'hosts': {'a': {'address': 'b:22'}}}", "host alone"},
        {"{'hosts': {'a': {'user': '$(x)'}}}", "\"user\""},
        {"{'hosts': {'a': {'adress': 'b'}}}", "adress"},
        {"{'hosts': {'a': {'transport': 'telnet'}}}", "telnet"},
        {"{'groups': {'g': 'a'}}", "array"},
        {"{'groups': {'g': [1]}}", "group g"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf text = quoted(cases[i][0]);
        struct problem problem = {""};
        if (hostsdb_parse(text.data, text.len, &problem) || !strstr(problem.text, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], problem.text);
        buf_free(&text);
    }
}

static void test_an_entry_is_found_under_any_spelling(void **)
{
    struct buf text =
        quoted("{'hosts': {'Db1': {'port': 1}, 'root@db1': {'port': 2, 'transport': 'openssh'}}}");
    struct problem problem;
    struct hostsdb *db = hostsdb_parse(text.data, text.len, &problem);
    assert_int_equal(hostsdb_find(db, "DB1.")->port, 1);
    assert_int_equal(hostsdb_find(db, "ops@db1:22")->port, 1);
    assert_true(hostsdb_find(db, "root@DB1")->use_openssh);
    assert_null(hostsdb_find(db, "db2"));
    hostsdb_free(db);
    buf_free(&text);
}

static void test_a_description_may_hold_anything_and_is_kept_escaped(void **)
{
    struct buf text =
        quoted("{'hosts': {'a': {'description': '\\u26a0\\ufe0f old\\n\\u001b[2J', 'os': ''}}}");
    struct problem problem;
    struct hostsdb *db = hostsdb_parse(text.data, text.len, &problem);
    assert_non_null(db);
    assert_string_equal(hostsdb_find(db, "a")->description, "\u26a0\\ufe0f old\\n\\x1b[2J");
    assert_null(hostsdb_find(db, "a")->os);
    hostsdb_free(db);
    buf_free(&text);
}

static void test_editing_eligibility_changes_nothing_else(void **)
{
    static const char *const cases[][2] = {
        {"{}", "{'policy': {'unattended_eligible': true}}"},
        {"// {\n{\n  'hosts': {}\n}\n",
         "// {\n{\n  'policy': {'unattended_eligible': true},\n  'hosts': {}\n}\n"},
        {"{'hosts': {'policy': {}}, 'policy': {}}",
         "{'hosts': {'policy': {}}, 'policy': {'unattended_eligible': true}}"},
        {"\xEF\xBB\xBF{'policy': {\r\n\t'no_shell': false,\r\n}}",
         "\xEF\xBB\xBF{'policy': {\r\n\t'unattended_eligible': true,\r\n\t'no_shell': false,\r\n}}"},
        {"{/* 'unattended_eligible': false */ 'policy': {'no_shell': false, 'unattended_eligible': /* false */ false}}",
         "{/* 'unattended_eligible': false */ 'policy': {'no_shell': false, 'unattended_eligible': /* false */ true}}"},
        {"{'policy': {'unattended_eligible':true}} ", "{'policy': {'unattended_eligible':true}} "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf before = quoted(cases[i][0]);
        struct buf wanted = quoted(cases[i][1]);
        struct buf after = {};
        struct problem problem;
        assert_true(policy_edit(&before, true, &after, &problem));
        assert_string_equal(after.data, wanted.data);
        buf_free(&before);
        buf_free(&wanted);
        buf_free(&after);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_hand_written_forms_read_as_the_clean_file),
        cmocka_unit_test(test_c4_doubtful_files_are_refused_with_their_cause),
        cmocka_unit_test(test_an_entry_is_found_under_any_spelling),
        cmocka_unit_test(test_a_description_may_hold_anything_and_is_kept_escaped),
        cmocka_unit_test(test_editing_eligibility_changes_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
