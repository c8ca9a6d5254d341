/* One step while it runs: what its driver may ask of the job, and what the job asks of the driver. */
#pragma once

#include "core/base/secret.h"
#include "core/wire/messages.h"

#include <event2/event.h>

#define STREAM_STDOUT 0U
#define STREAM_STDERR(stage) (1U + (unsigned)(stage))

struct task;

/* A kind of step. Nothing but `free` is called after the task has been ended. */
struct step_driver {
    /* Returns the state that the others get. It may end the task at once. */
    void *(*start)(struct task *task);
    /*
     * A cancel or the time limit; called at most once. Kill what runs, tidy up, then end the task. Commands
     * may still be started for that, but cannot ask for a password. After TASK_CANCEL_MS the job is `lost`.
     */
    void (*cancel)(void *state);
    /* There is room for output again, after task_output() returned false. May be NULL. */
    void (*resume)(void *state);
    /* The next bytes of the source, never past the credit. NULL for a kind that gives no credit. */
    void (*data)(void *state, const char *data, size_t length);
    /* The rest of the source will never come: DATA_FAILED, or no link. Only after task_credit(). */
    void (*data_failed)(void *state);
    /* On a later turn of the loop than the task's end, so never inside one of the driver's own calls. */
    void (*free)(void *state);
};

#define TASK_CANCEL_MS 20000

const struct step *task_step(const struct task *task) NEVER_NULL;
const struct request_fields *task_request(const struct task *task) NEVER_NULL;
struct event_base *task_base(const struct task *task) NEVER_NULL;
/* NULL unless the step takes one. */
const struct secret *task_secret(const struct task *task);

/*
 * The path of step_command(step, index): the one that was offered, or else looked up now. It lives as long as
 * the task. NULL, with a problem, if there is no such program.
 */
const char *task_program(struct task *task, size_t index, struct problem *problem);

/* Masks, keeps and sends the bytes, always all of them. False: produce no more until `resume`. */
bool task_output(struct task *task, unsigned stream, const char *data, size_t length);

/* Lets the router send that many more bytes of the source. */
void task_credit(struct task *task, uint64_t bytes);

/* Exactly one of these three ends a task. Their arguments are copied. */

/* The step ran. After `cancel`, the job's result is `killed`. */
void task_end(struct task *task, const struct step_end *end);
/* Nothing of the step has taken effect. */
void task_not_started(struct task *task, const char *reason);
/* Something that it started may still be running. */
void task_lost(struct task *task, const char *reason);
