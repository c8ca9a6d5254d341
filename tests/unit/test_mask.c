#include "core/base/encode.h"
#include "core/gate/mask.h"

#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#undef fail
#include <cmocka.h>

#define ROUNDS 400

static unsigned seed = 14;

static size_t random_below(size_t limit)
{
    return (size_t)rand_r(&seed) % limit;
}

static struct mask *mask_of(const char *text)
{
    struct secret secret = {};
    assert_true(secret_add(&secret, text, strlen(text)));
    return mask_new(&secret);
}

/* In chunks of up to `most` bytes, or whole if that is 0. */
static char *masked(const char *secret, const char *text, size_t most)
{
    struct mask *mask = mask_of(secret);
    struct buf out = {};
    for (size_t left = strlen(text), chunk = 0; left > 0; text += chunk, left -= chunk) {
        chunk = most ? 1 + random_below(MIN(most, left)) : left;
        mask_feed(mask, text, chunk, &out);
    }
    mask_finish(mask, &out);
    mask_free(mask);
    return buf_take(&out);
}

static void test_each_encoding_is_masked(void **)
{
    static const char *const cases[][3] = {
        {"hunter2", "a hunter2, hunter2hunter2", "a [secret], [secret][secret]"},
        {"hunter2", "hunter hunter3 Hunter2 hunte", "hunter hunter3 Hunter2 hunte"},
        {"aab", "aaab", "a[secret]"},
        {"a b/é", "a%20b%2F%C3%A9 a+b/%c3%a9", "[secret] [secret]"},
        {"50%25", "50%25 50%2525", "[secret] [secret]"},
        {"joke", "6a6f6b65 6A:6F:6B:65 6a 6f\n 6b 65", "[secret] [secret] [secret]"},
        {"hunter", "aHVudGVy aHVu\r\ndGVy", "[secret] [secret]"},
        {"??\?>>>", "Pz8/Pj4+ Pz8_Pj4-", "[secret] [secret]"},
        {"hunter", "dTpodW50ZXI=", "dTp[secret]I="},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t most = 0; most < 3; most++) {
            char *shown = masked(cases[i][0], cases[i][1], most);
            assert_string_equal(shown, cases[i][2]);
            free(shown);
        }
    }
}

static void test_only_a_possible_start_is_held_back(void **)
{
    struct mask *mask = mask_of("hunter2");
    struct buf out = {};
    mask_feed(mask, "Password: hun", 13, &out);
    assert_string_equal(buf_text(&out), "Password: ");
    mask_feed(mask, "gry\n", 4, &out);
    assert_string_equal(buf_text(&out), "Password: hungry\n");
    mask_free(mask);
    buf_free(&out);
}

static void add_random(struct buf *out, const char *alphabet, size_t count)
{
    for (buf_puts(out, ""); count > 0; count--)
        buf_putc(out, alphabet[random_below(strlen(alphabet))]);
}

/* A small alphabet, so that near misses and overlaps are common. */
static void test_chunking_changes_nothing_and_no_copy_survives(void **)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct buf secret = {};
        struct buf text = {};
        add_random(&secret, "ab6%1 ", 1 + random_below(5));
        for (int part = 0; part < 4; part++) {
            add_random(&text, "ab6%12 +\nYWF", random_below(30));
            buf_add(&text, secret.data, secret.len - random_below(2));
        }
        char *whole = masked(secret.data, text.data, 0);
        char *chunked = masked(secret.data, text.data, 1 + random_below(9));
        assert_string_equal(whole, chunked);
        assert_null(strstr(whole, secret.data));
        free(whole);
        free(chunked);
        buf_free(&secret);
        buf_free(&text);
    }
}

/* What is left is the text around it, and at most one character on each side that it shares with that. */
static void test_base64_and_hex_are_masked_at_any_offset_and_length(void **)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct buf secret = {};
        struct buf plain = {};
        struct buf text = {};
        size_t around = random_below(7);
        add_random(&secret, "abcxyz019?>~ \t\xc3\xa9", round == 0 ? SECRET_LIMIT : 6 + random_below(40));
        buf_printf(&plain, "%.*s%s\n", (int)around, "USER::", secret.data);
        encode_base64(&text, plain.data, plain.len);
        char *shown = masked(secret.data, text.data, round == 0 ? 0 : 5);
        assert_ptr_equal(strstr(shown, MASK_TEXT), shown + (8 * around + 5) / 6);
        assert_int_equal(strlen(strchr(shown, ']') + 1), text.len - 8 * (around + secret.len) / 6);
        free(shown);

        char *hex = xcalloc(2 * plain.len + 1, 1);
        encode_hex(hex, plain.data, plain.len);
        shown = masked(secret.data, hex, round == 0 ? 0 : 5);
        assert_string_equal(shown + 2 * around, MASK_TEXT "0a");
        free(shown);
        free(hex);
        buf_free(&secret);
        buf_free(&plain);
        buf_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_encoding_is_masked),
        cmocka_unit_test(test_only_a_possible_start_is_held_back),
        cmocka_unit_test(test_chunking_changes_nothing_and_no_copy_survives),
        cmocka_unit_test(test_base64_and_hex_are_masked_at_any_offset_and_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
