#include "core/console/history.h"
#include "core/console/queue.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* A flood whose origins are all different from `level` down. */
static void flood(struct origin *waiting, size_t count, size_t level)
{
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < ORIGIN_LEVELS; at++)
            waiting[i].ids[at] = at < level ? 1 : 100 + i;
}

static struct origin neighbour(size_t level)
{
    struct origin origin;
    for (size_t at = 0; at < ORIGIN_LEVELS; at++)
        origin.ids[at] = at < level ? 1 : 2;
    return origin;
}

static void test_a_flood_cannot_starve_or_crowd_out_another_client(void **)
{
    for (size_t level = 1; level <= ORIGIN_LEVELS; level++) {
        struct origin waiting[QUEUE_LIMIT + 2];
        struct past_turns turns = {};
        flood(waiting, QUEUE_LIMIT + 2, level);
        assert_int_equal(queue_pick_surplus(waiting, QUEUE_LIMIT + 1), QUEUE_LIMIT);
        assert_int_equal(queue_take_turn(&turns, waiting, QUEUE_LIMIT), 0);

        waiting[QUEUE_LIMIT] = neighbour(level - 1);
        assert_int_equal(queue_pick_surplus(waiting, QUEUE_LIMIT + 1), QUEUE_LIMIT - 1);
        assert_int_equal(queue_pick_surplus(waiting, QUEUE_LIMIT + 2), QUEUE_LIMIT + 1);
        assert_int_equal(queue_take_turn(&turns, waiting + 1, QUEUE_LIMIT), QUEUE_LIMIT - 1);
    }
}

static void test_two_busy_clients_alternate(void **)
{
    struct origin waiting[4];
    struct past_turns turns = {};
    flood(waiting, 2, ORIGIN_LEVELS);
    waiting[2] = waiting[3] = neighbour(ORIGIN_CONNECTION);
    for (size_t turn = 0; turn < 3 * (size_t)QUEUE_LIMIT; turn++)
        assert_int_equal(queue_take_turn(&turns, waiting, 4), turn % 2 * 2);
}

static void test_a_flood_of_lines_is_bounded_and_spares_the_vital_ones(void **)
{
    struct history history;
    history_init(&history);
    for (int i = 0; i < 10000; i++)
        history_add(&history, &(struct history_line){.words = "routine"});
    history_add(&history, &(struct history_line){.words = "missed", .vital = true});
    struct sheet sheet = {.look = {80, 24}};
    history_take(&history, &sheet, 8);
    assert_int_equal(sheet.count, 8);
    history_take(&history, &sheet, SIZE_MAX);
    assert_int_equal(sheet.count, 2048 + 2);
    assert_non_null(strstr(sheet_row(&sheet, 2048), "missed"));
    assert_non_null(strstr(sheet_row(&sheet, 2049), "7952 lines came too fast"));
    sheet_free(&sheet);
    history_free(&history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_flood_cannot_starve_or_crowd_out_another_client),
        cmocka_unit_test(test_two_busy_clients_alternate),
        cmocka_unit_test(test_a_flood_of_lines_is_bounded_and_spares_the_vital_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
