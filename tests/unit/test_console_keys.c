#include "core/base/mem.h"
#include "core/console/keys.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#define DRAWN 100000

struct input {
    int at; /* milliseconds after the prompt was drawn */
    const char *bytes;
};

static const struct key_state open_prompt = {
    .all_shown = true, .first_drawn_at = DRAWN, .page_drawn_at = DRAWN};

/* Plays the input to a loop that looks every millisecond, and returns how often `key` counted. */
static int count_key(unsigned char key, const struct input *input)
{
    struct keyboard keyboard = {};
    int count = 0;
    for (int64_t now = DRAWN - 1000; now < DRAWN + 6000; now++) {
        if (input->bytes && DRAWN + input->at == now)
            for (const char *byte = input++->bytes; *byte; byte++)
                keyboard_feed(&keyboard, (unsigned char)*byte, (struct arrival){now - 1, now});
        struct press press;
        if (keyboard_take(&keyboard, now, &press))
            count += press.key == key && key_rule(&open_prompt, &press) == KEY_COUNTS;
    }
    assert_null(input->bytes);
    return count;
}

#define COUNT(key, ...) count_key(key, (const struct input[]){__VA_ARGS__, {}})

static void test_c2_a_key_counts_from_400_ms(void **)
{
    assert_int_equal(COUNT('y', {-1, "y"}), 0);
    assert_int_equal(COUNT('y', {399, "y"}), 0);
    assert_int_equal(COUNT('y', {400, "y"}), 1);
    assert_int_equal(COUNT('y', {100, "y"}, {450, "y"}), 1);
    assert_int_equal(COUNT(KEY_ENTER, {500, "\n"}), 1);
    assert_int_equal(COUNT(KEY_ESCAPE, {500, "\033"}), 1);
    assert_int_equal(COUNT('y', {100, "\033"}, {500, "y"}), 1);
}

static void test_c2_a_key_must_come_alone(void **)
{
    static const char *const bursts[] = {"yy", "y\r", " y", "yes", "ny", "\xc3\xbdy"};
    for (size_t i = 0; i < COUNT_OF(bursts); i++)
        assert_int_equal(COUNT('y', {500, bursts[i]}), 0);
    assert_int_equal(COUNT('y', {500, "y"}, {505, "es"}), 0);
    assert_int_equal(COUNT('y', {500, "m"}, {620, "y"}), 0);
}

static void test_c2_sequences_and_pastes_hold_no_keys_however_they_are_split(void **)
{
    assert_int_equal(COUNT('y', {500, "\033[200~y\033[201~"}), 0);
    assert_int_equal(COUNT('y', {500, "\033[200~"}, {1000, "y"}, {1500, "\033[201~"}), 0);
    assert_int_equal(COUNT('y', {500, "\033[200~\033[2010~"}, {1000, "y"}), 0);
    assert_int_equal(COUNT('y', {500, "\033[?2026;2$"}, {1000, "y"}), 0);
    assert_int_equal(COUNT('y', {500, "\033]11;"}, {1000, "y"}, {1500, "\a"}), 0);
    assert_int_equal(COUNT('y', {500, "\033P>|"}, {1000, "y"}, {1500, "\033\\"}), 0);
    assert_int_equal(COUNT('y', {500, "\033("}, {1000, "y"}), 0);
    assert_int_equal(COUNT('y', {500, "\033O"}, {1000, "y"}), 0);
    assert_int_equal(COUNT('y', {500, "\033"}, {530, "y"}), 0);
    assert_int_equal(COUNT(KEY_ESCAPE, {500, "\033"}, {530, "[A"}), 0);
}

static void test_c2_the_letters_of_a_word_are_not_keys(void **)
{
    assert_int_equal(COUNT('y', {500, "h"}, {720, "a"}, {940, "y"}), 0);
    assert_int_equal(COUNT(KEY_ENTER, {500, "h"}, {720, "\r"}), 0);
    assert_int_equal(COUNT('y', {500, "t"}, {800, "y"}), 1);
    assert_int_equal(COUNT('y', {500, "n"}, {720, "y"}), 1);
}

static void test_keys_work_again_after_a_sequence(void **)
{
    static const char *const whole[] = {"\033[A", "\033[200~x\033[201~", "\033]0;x\a", "\033Px\033\\",
                                        "\033]\003"};
    for (size_t i = 0; i < COUNT_OF(whole); i++)
        assert_int_equal(COUNT('y', {500, whole[i]}, {1000, "y"}), 1);
    assert_int_equal(COUNT('y', {500, "\033[200~"}, {3000, "y"}), 1);
}

static void test_a_control_character_after_esc_starts_no_sequence(void **)
{
    struct keyboard keyboard = {};
    const struct arrival now = {DRAWN, DRAWN};
    assert_int_equal(keyboard_feed(&keyboard, KEY_ESCAPE, now), BYTE_SEQUENCE);
    assert_int_equal(keyboard_feed(&keyboard, '\0', now), BYTE_SEQUENCE);
    assert_int_equal(keyboard_feed(&keyboard, 'y', now), BYTE_TYPED);
}

static void test_a_held_paging_key_turns_every_page(void **)
{
    struct keyboard keyboard = {};
    struct press press;
    for (int64_t now = DRAWN; now < DRAWN + 300; now += 30) {
        keyboard_feed(&keyboard, ' ', (struct arrival){now, now});
        assert_true(keyboard_take(&keyboard, now + 29, &press));
    }
}

static void test_c2_a_held_key_does_not_answer_the_next_prompt(void **)
{
    for (int delay = 250; delay <= 700; delay += 50) {
        for (int interval = 20; interval <= 90; interval += 10) {
            struct input held[32] = {{-1, "y"}};
            for (int i = 1; i < 31; i++)
                held[i] = (struct input){delay + (i - 1) * interval, "y"};
            assert_int_equal(count_key('y', held), 0);
        }
    }
}

static void test_c2_a_key_that_lay_unread_does_not_count(void **)
{
    struct press press = {'y', {DRAWN + KEY_FRESH_MS - 1, DRAWN + 5000}, true};
    assert_int_equal(key_rule(&open_prompt, &press), KEY_TOO_SOON);
    press.arrival.not_before++;
    assert_int_equal(key_rule(&open_prompt, &press), KEY_COUNTS);
}

static void test_text_leaves_no_key_behind(void **)
{
    struct keyboard keyboard = {};
    assert_int_equal(keyboard_feed(&keyboard, 'q', (struct arrival){DRAWN, DRAWN}), BYTE_TYPED);
    keyboard_forget(&keyboard);
    assert_true(keyboard_due(&keyboard) == NEVER);
    assert_int_equal(keyboard.last_byte | keyboard.candidate.key, 0);
}

static void test_c2_every_key_in_every_state(void **)
{
    const int64_t now = DRAWN + 1000;
    const int64_t page_times[] = {DRAWN, now - 399, NEVER};
    for (unsigned bits = 0; bits < 256 * 3; bits++) {
        struct key_state prompt = {bits & 1,  bits & 2,  bits & 4,
                                   bits & 8,  bits & 16, bits & 32,
                                   bits & 64, DRAWN,     page_times[bits / 256]};
        bool deliberate = bits & 128;
        char counted[256] = "";
        for (unsigned key = 1; key < 256; key++)
            if (key_rule(&prompt, &(struct press){key, {now, now}, deliberate}) == KEY_COUNTS)
                counted[strlen(counted)] = (char)key;

        bool drawn = prompt.page_drawn_at != NEVER;
        bool approves =
            deliberate && prompt.page_drawn_at == DRAWN && prompt.all_shown && !prompt.needs_space;
        assert_int_equal(strchr(counted, 'y') != NULL, approves);
        assert_int_equal(strchr(counted, 'a') != NULL, approves && prompt.may_grant);
        assert_int_equal(strchr(counted, 'c') != NULL, approves && prompt.may_try_one);
        assert_int_equal(strchr(counted, 'n') != NULL, drawn && deliberate);
        assert_int_equal(strchr(counted, ' ') != NULL,
                         drawn && (prompt.needs_space ? deliberate : prompt.has_next));
        assert_int_equal(strspn(counted, "yacnmb \r\033"), strlen(counted));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_c2_a_key_counts_from_400_ms),
        cmocka_unit_test(test_c2_a_key_must_come_alone),
        cmocka_unit_test(test_c2_sequences_and_pastes_hold_no_keys_however_they_are_split),
        cmocka_unit_test(test_c2_the_letters_of_a_word_are_not_keys),
        cmocka_unit_test(test_keys_work_again_after_a_sequence),
        cmocka_unit_test(test_a_control_character_after_esc_starts_no_sequence),
        cmocka_unit_test(test_a_held_paging_key_turns_every_page),
        cmocka_unit_test(test_c2_a_held_key_does_not_answer_the_next_prompt),
        cmocka_unit_test(test_c2_a_key_that_lay_unread_does_not_count),
        cmocka_unit_test(test_text_leaves_no_key_behind),
        cmocka_unit_test(test_c2_every_key_in_every_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
