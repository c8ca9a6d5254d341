/* A host's spool outlives an upgrade of its gate, so files as each release wrote them must keep opening. */
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/gate/spool.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

#define GATE "0123456789abcdef0123456789abcdef"
#define TOKEN "fedcba9876543210fedcba9876543210"

// clang-format off
static const char result_v1[] =
    "\0\0\0\x06\0\0\0\1\x13\0\0\0" "hello\n"
    "\0\0\0\x1c\0\0\0\1\x15\0\0\0" "{\"stages\":[{\"exit_code\":3}]}"
    "\0\0\0\x10\0\0\0\1\x16\0\0\0" "{\"outcome\":\"ok\"}";
// clang-format on

static char *store(const char *name, const void *data, size_t length)
{
    struct problem problem;
    char *folder = state_path("spool", &problem), *path = xasprintf("%s/%s", folder, name);
    assert_true(make_private_folder(folder, &problem) && replace_file(path, data, length, &problem));
    free(folder);
    return path;
}

static void test_a_result_of_version_1_is_replayed(void **)
{
    char *path = store("97e6c6c493d18c1a4b59b9c0326d4068.v1", result_v1, sizeof(result_v1) - 1);
    struct spool *spool = spool_new();
    struct evbuffer *frames = evbuffer_new();
    struct problem problem;
    struct frame frame = {};
    assert_true(spool_replay(spool, &(struct attach){GATE, TOKEN}, 7, frames));

    assert_int_equal(frame_peek(frames, KIB, &frame), FRAME_READY);
    assert_true(frame.type == FRAME_OUTPUT && frame.job == 7 && frame.length == 6);
    assert_memory_equal(frame.payload, "hello\n", 6);
    frame_drain(frames, &frame);

    struct step_end end = {};
    assert_int_equal(frame_peek(frames, KIB, &frame), FRAME_READY);
    assert_true(frame.type == FRAME_STEP_END && step_end_read(&frame, &end, &problem));
    assert_int_equal(end.stages[0].exit_code, 3);
    step_end_free(&end);
    frame_drain(frames, &frame);

    struct result result = {};
    assert_int_equal(frame_peek(frames, KIB, &frame), FRAME_READY);
    assert_true(frame.type == FRAME_RESULT && result_read(&frame, &result, &problem));
    assert_int_equal(result.outcome, OUTCOME_OK);

    evbuffer_free(frames);
    spool_free(spool);
    unlink(path);
    free(path);
}

static void test_c13_a_history_of_version_1_tells_what_started(void **)
{
    const struct {
        uint64_t count;
        uint8_t mark[8];
    } history_v1 = {1, {0x4b, 0xa6, 0x8a, 0xa8, 0x76, 0x7b, 0xde, 0x72}};
    char *path = store("1a37e1c49bd4f91e2c824f40b3d114bf.v1", &history_v1, sizeof(history_v1));
    struct spool *spool = spool_new();
    assert_false(spool_proves_not_started(spool, &(struct attach){GATE, TOKEN}));
    assert_true(spool_proves_not_started(spool, &(struct attach){GATE, GATE}));
    spool_free(spool);
    unlink(path);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_result_of_version_1_is_replayed),
        cmocka_unit_test(test_c13_a_history_of_version_1_tells_what_started),
    };
    char folder[] = "/tmp/fleetgate-test-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0 || setenv("XDG_STATE_HOME", folder, 1) != 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || rmdir("fleetgate/spool") || rmdir("fleetgate") || rmdir(folder);
}
