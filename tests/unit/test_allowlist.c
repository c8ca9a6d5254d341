#include "hostsdb/allowlist.h"

#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#undef fail
#include <cmocka.h>

static bool allows(const char *text, const struct strlist *argv)
{
    struct problem problem;
    struct allowlist *list = allowlist_parse(text, strlen(text), &problem);
    assert_non_null(list);
    bool matches = allowlist_matches(list, argv->items[0], argv);
    allowlist_free(list);
    return matches;
}

static void test_the_whole_shape_must_match(void **)
{
    static const char list[] = "\xEF\xBB\xBF# /bin/off\r\n\r\n"
                               "  /bin/kp ls <db>  # a note\r\n"
                               "/bin/curl -H '<x>' \"a b\" c\\ d a#b";
    static const struct {
        bool allowed;
        const char *words[7];
    } cases[] = {
        {true, {"/bin/kp", "ls", "my vault.kdbx"}},
        {true, {"/bin/curl", "-H", "<x>", "a b", "c d", "a#b"}},
        {false, {"/bin/curl", "-H", "x", "a b", "c d", "a#b"}},
        {false, {"/bin/kp", "show", "-s"}},
        {false, {"/bin/kp", "show", "db"}},
        {false, {"/bin/kp", "ls", "-s"}},
        {false, {"/bin/kp", "ls", ""}},
        {false, {"/bin/kp", "ls"}},
        {false, {"/bin/kp", "ls", "db", "more"}},
        {false, {"/bin/kp2", "ls", "db"}},
        {false, {"/bin/off"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct strlist argv = {};
        for (const char *const *word = cases[i].words; *word; word++)
            strlist_add(&argv, *word);
        assert_int_equal(allows(list, &argv), cases[i].allowed);
        strlist_free(&argv);
    }
}

static void test_a_malformed_line_is_named(void **)
{
    static const char *const cases[][2] = {
        {"curl <url>", "line 1: it must start with a program's absolute path"},
        {"/bin/a\n<any> x", "line 2: it must start"},
        {"\n\n/bin/a 'open", "line 3: a quote is not closed"},
        {"/bin/a --db=<db>", "whole argument"},
        {"/bin/a <>", "whole argument"},
        {"/bin/a b\\", "backslash"},
        {"/bin/a \x1b[2J", "U+001B"},
        {"/bin/a \xff", "U+FFFD"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct problem problem;
        assert_null(allowlist_parse(cases[i][0], strlen(cases[i][0]), &problem));
        assert_non_null(strstr(problem.text, cases[i][1]));
    }
}

static void test_a_written_line_allows_its_command_and_no_near_one(void **)
{
    static const char alphabet[] = "a-#'\"\\< \t$"; /* without >, no word is a placeholder */
    unsigned seed = 7;
    for (int round = 0; round < 2000; round++) {
        struct strlist argv = {};
        do {
            struct buf word = {};
            buf_puts(&word, argv.count == 0 ? "/" : "");
            for (int length = rand_r(&seed) % 5; length > 0; length--)
                buf_putc(&word, alphabet[(size_t)rand_r(&seed) % strlen(alphabet)]);
            strlist_adopt(&argv, buf_take(&word));
        } while (argv.count < 4 && rand_r(&seed) % 3 > 0);
        struct buf line = {};
        allowlist_format(&line, argv.items[0], &argv);
        assert_true(allows(line.data, &argv));

        char **changed = &argv.items[(size_t)rand_r(&seed) % argv.count];
        char *longer = xasprintf("%sa", *changed);
        free(*changed);
        *changed = longer;
        assert_false(allows(line.data, &argv));
        buf_free(&line);
        strlist_free(&argv);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_whole_shape_must_match),
        cmocka_unit_test(test_a_malformed_line_is_named),
        cmocka_unit_test(test_a_written_line_allows_its_command_and_no_near_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
