#include "core/base/buf.h"
#include "hostsdb/hostname.h"
#include "hostsdb/hostset.h"

#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#undef fail
#include <cmocka.h>

static const char database[] =
    "{\"hosts\": {\"db1\": {}, \"Spare\": {}}, \"groups\": {"
    "\"web\": [\"web[01-04]\", \"!web03\"], \"prod\": [\"@web\", \"db1\"], \"rest\": [\"@all\", \"!@prod\"],"
    "\"none\": [], \"ping\": [\"@pong\"], \"pong\": [\"@ping\"], \"lost\": [\"@gone\"]}}";

static struct hostsdb *parse(const char *text)
{
    struct problem problem;
    struct hostsdb *db = hostsdb_parse(text, strlen(text), &problem);
    assert_non_null(db);
    return db;
}

static bool expand_in(const char *file, const char *text, struct strlist *names, struct problem *problem)
{
    struct hostsdb *db = parse(file);
    struct strlist texts = {};
    strlist_add(&texts, text);
    bool good = hostset_expand(db, &texts, names, problem);
    strlist_free(&texts);
    hostsdb_free(db);
    return good;
}

static void test_names_have_one_key_for_all_spellings(void **)
{
    static const char *const cases[][2] = {
        {"MyBox.", "mybox"},
        {"my_host", "my_host"},
        {"Ops@Web:22", "Ops@web:22"},
        {"[::1]", "::1"},
        {"2001:DB8::1", "2001:db8::1"},
        {"ops@[2001:db8::1]:2222", "ops@[2001:db8::1]:2222"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct host_name name;
        struct problem problem;
        assert_true(host_name_parse(cases[i][0], &name, &problem));
        char *key = host_name_key(&name);
        assert_string_equal(key, cases[i][1]);
        free(key);
    }
}

static void test_names_that_ssh_or_a_shell_could_misread_are_refused(void **)
{
    static const char *const names[] = {"",
                                        "-oProxyCommand=x",
                                        "a@-b",
                                        "-a@b",
                                        "a b",
                                        "a;b",
                                        "$(a)",
                                        "a\n",
                                        "a@b@c",
                                        "@a",
                                        "a@",
                                        "a:",
                                        "a:0",
                                        "a:65536",
                                        "a:+1",
                                        "[a]",
                                        "[::1",
                                        "[::1]x",
                                        "a:b:c",
                                        ".",
                                        "a..b",
                                        "%h",
                                        "fe80::1%eth0",
                                        "w\xc3\xa9"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct host_name name;
        struct problem problem;
        assert_false(host_name_parse(names[i], &name, &problem));
    }
}

static void test_sets_expand(void **)
{
    static const char *const cases[][2] = {
        {"web[08-10,25]", "web08 web09 web10 web25"},
        {"n[9-10]", "n9 n10"},
        {"n[099-100]", "n099 n100"},
        {"r[1-2]n[1-2].x", "r1n1.x r1n2.x r2n1.x r2n2.x"},
        {"ops@web[1-2]:2222", "ops@web1:2222 ops@web2:2222"},
        {"ops@[2001:db8::1]:2222,[::2],::3", "ops@[2001:db8::1]:2222 [::2] ::3"},
        {"[2001:db8::[1-2]]:22", "[2001:db8::1]:22 [2001:db8::2]:22"},
        {"10.0.0.[1-2]", "10.0.0.1 10.0.0.2"},
        {"Web, web. ,b", "Web b"},
        {"!WEB02,@prod", "web01 web04 db1"},
        {"@web,web03", "web01 web02 web04 web03"},
        {"@all", "db1 Spare web01 web02 web04"},
        {"@rest", "Spare"},
        {"a,ops@b:22,x@c,y@c,!b,!x@c", "a y@c"},
        {"n[1-5000],!n[2-5000]", "n1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct strlist names = {};
        struct problem problem;
        struct buf joined = {};
        assert_true(expand_in(database, cases[i][0], &names, &problem));
        for (size_t j = 0; j < names.count; j++)
            buf_printf(&joined, "%s%s", j > 0 ? " " : "", names.items[j]);
        assert_string_equal(joined.data, cases[i][1]);
        buf_free(&joined);
        strlist_free(&names);
    }
}

static void test_bad_sets_are_refused_by_name(void **)
{
    static const char *const cases[][2] = {
        {"@nope", "unknown group @nope"},
        {"a,!@nope", "unknown group @nope"},
        {"@lost", "@lost: unknown group @gone"},
        {"@ping", "@ping contains itself"},
        {"web[5-1]", "5-1 runs backwards"},
        {"web[1-999999999]", "web[1-999999999]\": too many"},
        {"a[1-999]b[1-999]c[1-999]", "too many"},
        {"n[1-4097]", "has 4097"},
        {"n[1-99999999999999999999]", "a range holds"},
        {"n[1-010]", "padded differently"},
        {"n[1-2", "a range holds"},
        {"n[]", "a range holds"},
        {"n1]", "not a valid host name"},
        {"a,!b c", "not a valid host name"},
        {"", "empty"},
        {"@none", "\"@none\" is empty"},
        {"a,!a", "empty"},
        {"!a", "empty"},
        {"a,,b", "empty name"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct strlist names = {};
        struct problem problem;
        assert_false(expand_in(database, cases[i][0], &names, &problem));
        if (!strstr(problem.text, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], problem.text);
        assert_int_equal(names.count, 0);
    }
}

/* Walking every path would take 2 to the 90th steps. */
static void test_a_group_is_expanded_once_however_often_it_is_named(void **)
{
    struct buf file = {};
    buf_puts(&file, "{\"groups\": {\"g0\": [\"a\"]");
    for (int i = 0; i < 200; i++)
        buf_printf(&file, ", \"g%d\": [\"@g%d\", \"@g%d\"]", i + 1, i, i);
    buf_puts(&file, "}}");
    struct strlist names = {};
    struct problem problem;
    assert_true(expand_in(file.data, "@g90", &names, &problem));
    assert_int_equal(names.count, 1);
    strlist_free(&names);
    assert_false(expand_in(file.data, "@g200", &names, &problem));
    assert_non_null(strstr(problem.text, "nested"));
    buf_free(&file);
}

static void test_folding_gives_the_short_form(void **)
{
    static const char *const sets[] = {
        "web[01-20,25],db1", "r[1-4]n[01-32].dc1", "n[1-4096]", "ops@vm:[2201-2203]",
        "[::1]:22,[::2]:22", "n[1,01,001]",        "a,b"};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        struct strlist names = {};
        struct problem problem;
        assert_true(expand_in("{}", sets[i], &names, &problem));
        char *folded = hostset_fold(&names);
        assert_string_equal(folded, sets[i]);
        free(folded);
        strlist_free(&names);
    }
}

static char *random_name(unsigned *seed)
{
    static const char *const words[] = {"", "n", "n", "r-", "x."};
    struct buf name = {};
    buf_puts(&name, rand_r(seed) % 8 == 0 ? "u1@" : "");
    if (rand_r(seed) % 16 == 0) {
        buf_printf(&name, "[2001:db8::%d]", rand_r(seed) % 12);
    } else {
        for (int parts = 1 + rand_r(seed) % 2; parts > 0; parts--) {
            const char *word = words[(size_t)rand_r(seed) % COUNT_OF(words)];
            int width = rand_r(seed) % 32 == 0 ? 17 + rand_r(seed) % 4 : rand_r(seed) % 4;
            int base = rand_r(seed) % 2 * 92;
            buf_printf(&name, "%s%0*d", word, width + 1, base + rand_r(seed) % 12);
        }
    }
    if (rand_r(seed) % 8 == 0)
        buf_printf(&name, ":%d", 9 + rand_r(seed) % 3);
    return buf_take(&name);
}

static int compare(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static void test_expanding_a_folded_set_gives_the_same_set(void **)
{
    for (unsigned round = 0; round < 300; round++) {
        unsigned seed = round;
        struct strlist names = {};
        struct strlist again = {};
        struct problem problem;
        for (int count = round == 0 ? HOSTSET_LIMIT : 1 + rand_r(&seed) % 200; count > 0; count--)
            strlist_adopt(&names, random_name(&seed));
        char *folded = hostset_fold(&names);
        if (!expand_in("{}", folded, &again, &problem))
            fail_msg("seed %u: %s", round, problem.text);
        qsort(names.items, names.count, sizeof(char *), compare);
        qsort(again.items, again.count, sizeof(char *), compare);
        size_t distinct = 0;
        for (size_t i = 0; i < names.count; i++)
            if (i == 0 || strcmp(names.items[i], names.items[i - 1]) != 0)
                assert_string_equal(names.items[i], distinct < again.count ? again.items[distinct++] : "");
        assert_int_equal(distinct, again.count);
        free(folded);
        strlist_free(&names);
        strlist_free(&again);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_have_one_key_for_all_spellings),
        cmocka_unit_test(test_names_that_ssh_or_a_shell_could_misread_are_refused),
        cmocka_unit_test(test_sets_expand),
        cmocka_unit_test(test_bad_sets_are_refused_by_name),
        cmocka_unit_test(test_a_group_is_expanded_once_however_often_it_is_named),
        cmocka_unit_test(test_folding_gives_the_short_form),
        cmocka_unit_test(test_expanding_a_folded_set_gives_the_same_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
