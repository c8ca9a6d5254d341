#include "core/gate/file_helper.h"
#include "core/gate/file_steps.h"

#include <inttypes.h>
#include <stdlib.h>

struct reading {
    struct task *task;
    struct helper *helper;
    uint64_t passed;
};

static void on_found(void *arg)
{
    struct reading *reading = arg;
    const struct file_step *file = &task_step(reading->task)->file;
    helper_expect(reading->helper, UINT64_MAX);
    if (file->length > 0)
        helper_order(reading->helper, "read %" PRIu64 " %" PRIu64, file->offset, file->length);
    else
        helper_order(reading->helper, "read %" PRIu64, file->offset);
}

static bool on_content(void *arg, const char *data, size_t length)
{
    struct reading *reading = arg;
    reading->passed += length;
    return task_output(reading->task, STREAM_STDOUT, data, length);
}

/* A log grows while it is read, and the files of /proc and /sys do not know their size. */
static uint64_t size_seen(const struct reading *reading)
{
    const struct file_step *file = &task_step(reading->task)->file;
    uint64_t stated = helper_facts(reading->helper)->size;
    uint64_t reached = file->offset + reading->passed;
    if (reading->passed == 0)
        return MIN(stated, file->offset);
    return reading->passed == file->length ? MAX(stated, reached) : reached;
}

static void on_ended(void *arg, const struct command_end *end, const char *failure)
{
    struct reading *reading = arg;
    if (end->outcome == OUTCOME_LOST)
        task_lost(reading->task, end->problem.text);
    else if (failure)
        helper_end_task(reading->helper, FILE_FAILED, 0, failure);
    else
        helper_end_task(reading->helper, FILE_READ, size_seen(reading), NULL);
}

static void *start(struct task *task)
{
    static const struct helper_calls calls = {.found = on_found, .content = on_content, .ended = on_ended};
    struct reading *reading = xcalloc(1, sizeof(*reading));
    reading->task = task;
    reading->helper = helper_start(task, &calls, reading);
    return reading;
}

static void cancel(void *state)
{
    command_kill(helper_command(((struct reading *)state)->helper));
}

static void resume(void *state)
{
    command_resume(helper_command(((struct reading *)state)->helper));
}

static void free_state(void *state)
{
    helper_free(((struct reading *)state)->helper);
    free(state);
}

const struct step_driver file_read_driver = {
    .start = start, .cancel = cancel, .resume = resume, .free = free_state};
