#include "core/base/capture.h"
#include "core/base/clock.h"
#include "core/base/json.h"
#include "core/base/text.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void assert_quoted(const char *word, const char *expected)
{
    struct buf out = {};
    text_quote(&out, word, strlen(word));
    assert_string_equal(out.data, expected);
    buf_free(&out);
}

static void test_c1_words_are_quoted_in_ascii(void **)
{
    assert_quoted("/usr/bin/df", "/usr/bin/df");
    assert_quoted("AZaz09_-+=:,./@%", "AZaz09_-+=:,./@%");
    assert_quoted("", "''");
    assert_quoted("{a}", "'{a}'");
    assert_quoted("a b", "'a b'");
    assert_quoted("a\\n", "'a\\n'");
    assert_quoted("a\n", "$'a\\n'");
    assert_quoted("it's\\", "$'it\\'s\\\\'");
    assert_quoted("p\xD0\xB0ss", "$'p\\u0430ss'");
    assert_quoted("\xF0\x9F\x98\x80\xFF", "$'\\U0001f600\\xff'");
}

static void test_c6_hidden_characters_are_found_and_escaped(void **)
{
    static const char *const hidden[] = {"\x1B",         "\x7F",         "\xC2\x9B",     "\xC2\xAD",
                                         "\xE2\x80\x8B", "\xE2\x80\xA8", "\xEF\xBB\xBF", "\xE3\x85\xA4",
                                         "\xEF\xBF\xBD", "\xC0\x80",     "\xED\xA0\x80", "\xF3\xA0\x81\x81",
                                         "\xD8\x9C",     "\xEF\xBF\xBE"};
    uint32_t first = 0;
    for (size_t i = 0; i < COUNT_OF(hidden); i++) {
        struct buf out = {};
        assert_false(text_is_plain(hidden[i], strlen(hidden[i]), &first));
        text_escape(&out, hidden[i], strlen(hidden[i]));
        assert_int_equal(out.data[0], '\\');
        assert_true(text_is_plain(out.data, out.len, &first));
        buf_free(&out);
    }
    const char *plain = "tab\there, \xE6\x97\xA5\xE6\x9C\xAC, e\xCC\x81";
    assert_true(text_is_plain(plain, strlen(plain), &first));
}

static void test_text_is_cut_between_characters(void **)
{
    assert_int_equal(text_cut("a\xE6\x97\xA5z", 5, 3), 1);
    assert_int_equal(text_cut("a\xE6\x97\xA5z", 5, 4), 4);
    assert_int_equal(text_cut("abc", 3, 9), 3);
    assert_int_equal(text_cut("\xE6\x97\xA5", 3, 2), 0);
    assert_int_equal(text_cut("a\x80\x80\x80\x80\x80", 6, 5), 2);
}

static void test_commands_broken_text_and_sizes_are_written_for_people(void **)
{
    struct buf out = {};
    text_quote_argv(&out, &(struct strlist){.items = (char *[]){(char *)"a", (char *)"b c"}, .count = 2});
    text_quote(&out, "\0", 1);
    text_repair(&out, " a\xFF\xFF", 4);
    static const uint64_t sizes[] = {1, 999, 1000, 999950, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        buf_putc(&out, ' ');
        text_size(&out, sizes[i]);
    }
    assert_string_equal(out.data, "a 'b c'$'\\x00' a\uFFFD\uFFFD 1 byte 999 bytes 1.0 kB 1.0 MB 18.4 EB");
    buf_free(&out);
}

static void test_lines_are_indented_and_wrapped_between_words(void **)
{
    struct buf out = {};
    text_escape_lines(&out, "> ", "a\033\nb");
    static const char line[] = "one two three overlong-word ";
    text_wrap(&out, line, strlen(line), 2, 7);
    assert_string_equal(out.data, "> a\\x1b\n> b\none two\n  three\n  overlong-word\n  \n");
    buf_free(&out);
}

static void test_a_number_is_only_digits_and_within_its_limit(void **)
{
    static const char *const wrong[] = {"", "-1", " 1", "x", "1x", "18446744073709551616"};
    uint64_t number = 0;
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(text_to_number(wrong[i], UINT64_MAX, &number));
    assert_false(text_to_number("11", 10, &number));
    assert_true(text_to_number("10", 10, &number) && number == 10);
}

static void test_times_are_read_in_their_zone(void **)
{
    static const char *const same[] = {"2027-01-04T22:53:02Z",       "2027-01-04T22:53:02",
                                       "2027-01-04T22:53:02.999999", "2027-01-05T00:53:02+02:00",
                                       "2027-01-04 17:23:02,5-0530", "20270104T225302Z"};
    static const char *const broken[] = {"", "now", "2027-01-04", "2027-13-04T22:53:02Z",
                                         "2027-01-04T22:53:02Zx"};
    time_t seconds = 0;
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        assert_true(time_parse(same[i], &seconds));
        assert_int_equal(seconds, 1799103182);
    }
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_false(time_parse(broken[i], &seconds));
}

static void test_only_one_whole_object_is_json(void **)
{
    static const char *const broken[] = {"",   "{",     "[]",         "null",
                                         "12", "{} {}", "{\"a\":1,}", "{\"a\":\"\xC0\x80\"}"};
    struct problem problem;
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        assert_null(js_parse(broken[i], strlen(broken[i]), &problem));
        assert_non_null(strstr(problem.text, "malformed JSON"));
    }
    assert_null(js_parse("{}\0x", 4, &problem));
    json_object *object = js_parse("{}\r", 3, &problem);
    assert_non_null(object);
    json_object_put(object);
}

static void test_a_capture_keeps_the_start_and_end_however_it_is_fed(void **)
{
    unsigned seed = 7;
    char stream[600];
    for (int round = 0; round < 3000; round++) {
        size_t total = (size_t)rand_r(&seed) % sizeof(stream);
        size_t limit = 2 + (size_t)rand_r(&seed) % 300;
        size_t shrink_at = (size_t)rand_r(&seed) % (total + 1);
        for (size_t i = 0; i < total; i++)
            stream[i] = (char)rand_r(&seed);
        struct capture pieces = {.limit = limit + (size_t)rand_r(&seed) % 200};
        for (size_t at = 0, run = 0; at < total; at += run) {
            run = 1 + (size_t)rand_r(&seed) % MIN(total - at, 90);
            capture_add(&pieces, stream + at, run);
            if (at >= shrink_at)
                capture_shrink(&pieces, limit);
        }
        capture_shrink(&pieces, limit);

        struct buf kept = {};
        size_t head = MIN(total, limit / 2);
        size_t tail = MIN(total, limit) - head;
        capture_copy(&pieces, 0, total, &kept);
        assert_int_equal(pieces.total, total);
        assert_int_equal(kept.len, head + tail);
        assert_memory_equal(buf_text(&kept), stream, head);
        assert_memory_equal(buf_text(&kept) + head, stream + total - tail, tail);

        struct capture whole = {.limit = limit};
        capture_add(&whole, stream, total);
        assert_int_equal(capture_compare(&pieces, &whole), 0);
        capture_add(&whole, "a", 1);
        capture_add(&pieces, "b", 1);
        assert_true(capture_compare(&whole, &pieces) < 0);
        capture_free(&pieces);
        capture_free(&whole);
        buf_free(&kept);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_c1_words_are_quoted_in_ascii),
        cmocka_unit_test(test_c6_hidden_characters_are_found_and_escaped),
        cmocka_unit_test(test_text_is_cut_between_characters),
        cmocka_unit_test(test_commands_broken_text_and_sizes_are_written_for_people),
        cmocka_unit_test(test_lines_are_indented_and_wrapped_between_words),
        cmocka_unit_test(test_a_number_is_only_digits_and_within_its_limit),
        cmocka_unit_test(test_times_are_read_in_their_zone),
        cmocka_unit_test(test_only_one_whole_object_is_json),
        cmocka_unit_test(test_a_capture_keeps_the_start_and_end_however_it_is_fed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
