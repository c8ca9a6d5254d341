/* Links to real local processes, and the turns that links wait for. */
#include "core/base/buf.h"
#include "core/base/clock.h"
#include "transport/link.h"
#include "transport/turns.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

struct run {
    struct event_base *base;
    struct transport *transport;
    struct link *link;
    struct buf input;
    struct buf message;
    struct link_end end;
    bool reads;
    bool frees_on_input;
    bool opened;
    bool drained;
    bool ended;
};

static void on_open(void *arg)
{
    ((struct run *)arg)->opened = true;
}

static void on_input(void *arg)
{
    struct run *run = arg;
    struct evbuffer *input = link_input(run->link);
    size_t length = evbuffer_get_length(input);
    assert_true(run->opened && !run->ended);
    if (run->reads) {
        assert_true(length <= MIB);
        evbuffer_remove(input, buf_reserve(&run->input, length), length);
        buf_grew(&run->input, length);
    }
    if (run->frees_on_input) {
        link_free(run->link);
        run->link = NULL;
    }
}

static void on_drained(void *arg)
{
    ((struct run *)arg)->drained = true;
}

static void on_end(void *arg, const struct link_end *end)
{
    struct run *run = arg;
    run->ended = true;
    run->end = *end;
    buf_puts(&run->message, end->message);
    link_free(run->link);
    run->link = NULL;
}

static const struct link_handler handler = {on_open, on_input, on_drained, on_end};

static int set_up(void **state)
{
    struct run *run = *state = xcalloc(1, sizeof(*run));
    run->base = event_base_new();
    run->transport = transport_new(run->base, NULL);
    run->reads = true;
    return 0;
}

static int tear_down(void **state)
{
    struct run *run = *state;
    transport_free(run->transport);
    event_base_free(run->base);
    buf_free(&run->input);
    buf_free(&run->message);
    free(run);
    return 0;
}

static void start(struct run *run, const char *program, const char *script)
{
    const char *const argv[] = {program, "-c", script, NULL};
    run->link = link_spawn(run->transport, (char *const *)argv, &handler, run);
    assert_false(run->opened || run->ended);
}

static void finish(struct run *run)
{
    while (run->link)
        event_base_loop(run->base, EVLOOP_ONCE);
}

static void test_bytes_pass_both_ways_and_the_end_comes_last(void **state)
{
    struct run *run = *state;
    struct buf sent = {};
    for (unsigned i = 0; sent.len < 4 * MIB; i++)
        buf_printf(&sent, "%u\n", i);
    start(run, "/bin/sh", "cat; seq 5000 >&2; exit 3");
    evbuffer_add(link_output(run->link), sent.data, sent.len);
    link_finish_output(run->link);
    finish(run);
    assert_true(run->drained);
    assert_string_equal(run->input.data, sent.data);
    assert_int_equal(run->end.outcome, OUTCOME_OK);
    assert_int_equal(run->end.exit_code, 3);
    assert_true(run->message.len <= 2 * KIB && strstr(run->message.data, "4999\n5000\n"));
    buf_free(&sent);
}

static void test_a_missing_program_never_started(void **state)
{
    struct run *run = *state;
    start(run, "/nonexistent", "");
    finish(run);
    assert_false(run->opened);
    assert_int_equal(run->end.outcome, OUTCOME_UNREACHABLE);
    assert_non_null(strstr(run->message.data, "No such file"));
}

static void test_a_child_left_behind_does_not_hold_off_the_end(void **state)
{
    struct run *run = *state;
    start(run, "/bin/sh", "exec 3<&0; cat <&3 & echo started; kill -PIPE $$");
    finish(run);
    assert_string_equal(run->input.data, "started\n");
    assert_int_equal(run->end.exit_code, 128 + SIGPIPE);
}

static void test_input_that_nobody_reads_ends_the_link(void **state)
{
    struct run *run = *state;
    run->reads = false;
    start(run, "/bin/sh", "exec yes");
    finish(run);
    assert_non_null(strstr(run->message.data, "more than was asked for"));
}

static void test_a_freed_link_makes_no_more_calls(void **state)
{
    struct run *run = *state;
    run->frees_on_input = true;
    start(run, "/bin/sh", "echo once");
    finish(run);
    event_base_loopexit(run->base, &(struct timeval){.tv_usec = 50000});
    event_base_dispatch(run->base);
    assert_false(run->ended);
}

static void note_turn(void *arg, bool granted)
{
    *(char *)arg = granted ? 'y' : 'n';
}

static void assert_turns(struct run *run, const char *told, const char *expected)
{
    event_base_loopexit(run->base, &(struct timeval){.tv_usec = 20000});
    event_base_dispatch(run->base);
    event_base_loop(run->base, EVLOOP_NONBLOCK);
    assert_string_equal(told, expected);
}

static void test_turns_come_in_order_and_a_few_at_a_time(void **state)
{
    struct run *run = *state;
    struct turns *turns = turns_new(run->base);
    struct turn *turn[7];
    char told[] = ".......";
    for (size_t i = 0; i < COUNT_OF(turn); i++)
        turn[i] = turn_await(turns, i == 6 ? "other" : "jump", 2, note_turn, &told[i]);
    assert_turns(run, told, "yy....y");
    turn_free(turn[2]);
    turn_free(turn[0]);
    assert_turns(run, told, "yy.y..y");
    turn_note_life(turn[1]);
    turn_dismiss_queue(turn[3]);
    turn_lapse_in(turn[1], 0);
    assert_turns(run, told, "yy.yy.y");
    turn_free(turn[1]);
    assert_turns(run, told, "yy.yy.y");
    turn_dismiss_queue(turn[4]);
    assert_turns(run, told, "yy.yyny");
    for (size_t i = 3; i < COUNT_OF(turn); i++)
        turn_free(turn[i]);
    turns_free(turns);
}

static void stop_loop(void *base, bool)
{
    event_base_loopbreak(base);
}

static void test_a_turn_lapses_later_where_those_that_succeed_are_slow(void **state)
{
    struct run *run = *state;
    struct turns *turns = turns_new(run->base);
    struct turn *turn[3];
    for (size_t i = 0; i < COUNT_OF(turn); i++)
        turn[i] = turn_await(turns, "busy", 1, stop_loop, run->base);
    event_base_dispatch(run->base);
    usleep(200 * 1000);
    turn_note_success(turn[0]);
    int64_t began = now_ms();
    turn_free(turn[0]);
    event_base_dispatch(run->base);
    turn_lapse_in(turn[1], 0);
    event_base_dispatch(run->base);
    assert_true(now_ms() - began >= 90);
    turn_free(turn[1]);
    turn_free(turn[2]);
    turns_free(turns);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_bytes_pass_both_ways_and_the_end_comes_last, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_missing_program_never_started, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_child_left_behind_does_not_hold_off_the_end, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_input_that_nobody_reads_ends_the_link, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_freed_link_makes_no_more_calls, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_turns_come_in_order_and_a_few_at_a_time, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_turn_lapses_later_where_those_that_succeed_are_slow, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
