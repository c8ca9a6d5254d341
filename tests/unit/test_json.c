#include "core/base/json.h"
#include "hostsdb/document.h"

#include <setjmp.h>
#include <string.h>
#include <unistr.h>

#include <cmocka.h>

static void assert_read(const char *json, const char *expected)
{
    json_object *(*const parsers[])(const char *, size_t, struct problem *) = {js_parse, document_parse};
    for (size_t i = 0; i < COUNT_OF(parsers); i++) {
        struct problem problem;
        json_object *object = parsers[i](json, strlen(json), &problem);
        assert_non_null(object);
        assert_true(strcmp(js_string(object, "a"), expected) == 0);
        json_object_put(object);
    }
}

static void test_c1_every_escaped_pair_of_every_plane_keeps_its_character(void **)
{
    for (unsigned high = 0; high < 0x400; high++) {
        struct buf json = {}, expected = {};
        buf_puts(&json, "{\"a\":\"");
        for (unsigned low = 0; low < 0x400; low++) {
            uint8_t character[4];
            buf_printf(&json, low % 2 ? "\\u%04x\\u%04x" : "\\u%04X\\u%04X", 0xD800 + high, 0xDC00 + low);
            buf_add(&expected, character, (size_t)u8_uctomb(character, 0x10000 + high * 0x400 + low, 4));
        }
        buf_puts(&json, "\"}");
        assert_read(json.data, expected.data);
        buf_free(&json);
        buf_free(&expected);
    }
}

static void test_every_escape_of_the_basic_plane_keeps_its_character(void **)
{
    struct buf json = {}, expected = {};
    buf_puts(&json, "{\"a\":\"");
    for (unsigned code = 1; code <= 0xFFFF; code = code == 0xD7FF ? 0xE000 : code + 1) {
        uint8_t character[3];
        buf_printf(&json, "\\u%04x", code);
        buf_add(&expected, character, (size_t)u8_uctomb(character, code, 3));
    }
    buf_puts(&json, "\"}");
    assert_read(json.data, expected.data);
    buf_free(&json);
    buf_free(&expected);
}

static void test_what_only_looks_like_a_pair_is_left_alone(void **)
{
    assert_read("{\"a\":\"\\\\ud836\\\\udc00\"}", "\\ud836\\udc00");
    assert_read("{\"a\":\"\\\\ud836\\udc00\"}", "\\ud836\uFFFD");
    assert_read("{\"a\":\"\\\\\\ud836\\udc00\\n\"}", "\\\U0001D800\n");
    assert_read("{\"a\":\"\\ud836\\ud836\\udc00\\u0041\"}", "\uFFFD\U0001D800A");
}

static void test_a_fault_after_a_pair_is_found_at_the_senders_byte(void **)
{
    const char *with_pair = "{\"a\":\"\\ud836\\udc00\",?}", *without = "{\"a\":\"123456789012\",?}";
    struct problem one, other;
    assert_null(js_parse(with_pair, strlen(with_pair), &one));
    assert_null(js_parse(without, strlen(without), &other));
    assert_string_equal(one.text, other.text);
}

static void test_a_nul_does_not_cut_a_key_short(void **)
{
    assert_read("{\"a\":\"kept\",\"a\\u0000\":\"other\",\"a\\u0000\\\",\\u0000\" : 1}", "kept");
    const char *json = "{\"a\":[\"\\u0000\\\":\" ,\"\\u0000\"],\"b\\u0000\":\"\\u0000\"}";
    json_object *object = js_parse(json, strlen(json), &(struct problem){});
    assert_string_equal(js_print(object, NULL),
                        "{\"a\":[\"\\u0000\\\":\",\"\\u0000\"],\"b\\\\u0000\":\"\\u0000\"}");
    json_object_put(object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_c1_every_escaped_pair_of_every_plane_keeps_its_character),
        cmocka_unit_test(test_every_escape_of_the_basic_plane_keeps_its_character),
        cmocka_unit_test(test_what_only_looks_like_a_pair_is_left_alone),
        cmocka_unit_test(test_a_fault_after_a_pair_is_found_at_the_senders_byte),
        cmocka_unit_test(test_a_nul_does_not_cut_a_key_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
