/*
 * Runs one pipeline for a task, in the step's directory and environment. sudo, pkexec, their questions and
 * refusals, and killing are all handled here. A task may have several commands at once, of which only one may
 * be starting. No callback comes from inside a command_* call.
 */
#pragma once

#include "core/gate/task.h"

enum rights {
    RIGHTS_OF_STEP,   /* privileged, and as whom, as the step says */
    RIGHTS_OF_USER,   /* the login user's, with no_new_privs */
    RIGHTS_OF_BROKER, /* `sudo -n` to root whatever the policy's escalation, without the step's variables */
};

struct launch {
    const char *path;  /* absolute: from task_program(), or program_find() */
    char *const *argv; /* from argv[0], and ending with NULL */
    enum rights rights;
};

struct command_end {
    enum outcome outcome; /* ok (it ran), not_started, killed (and all gone) or lost */
    struct stage_end stages[STEP_MOST_STAGES];
    size_t stage_count;
    /* Why, for not_started and lost. With ok: empty, or why a later stage did not start (exit code 127). */
    struct problem problem;
};

struct command_spec {
    const struct launch *stages; /* copied, with their strings */
    size_t stage_count;

    /* The first input. It is not copied, so it suits a secret, and must live until `ended`. */
    struct text input;
    bool more_input;      /* command_write() follows. With neither, the input is /dev/null */
    int input_descriptor; /* if above 0, it is taken over, and is the input in place of those two */

    /* From STREAM_STDOUT or STREAM_STDERR(stage). False pauses all but the last until command_resume(). */
    bool (*output)(void *arg, unsigned stream, const char *data, size_t length);
    /* Bytes from command_write() have left the queue, read or (if nobody reads) dropped. May be NULL. */
    void (*consumed)(void *arg, size_t length);
    /* Once, after all output. It may free the command, and start another. */
    void (*ended)(void *arg, const struct command_end *end);
    void *arg;
};

struct command;

/* A failure to start is told through `ended`. */
struct command *command_start(struct task *task, const struct command_spec *spec) NEVER_NULL;

/* Queues a copy. The caller bounds the queue, through `consumed`. */
void command_write(struct command *command, const char *data, size_t length);
/* The same without a copy, so it suits a secret. The text must live until `ended`. */
void command_lend(struct command *command, struct text text);
/* The input ends once the queue is empty. */
void command_close_input(struct command *command);
void command_resume(struct command *command);
/* Ends every process of its groups, root's too. `ended` follows within about 6 s. */
void command_kill(struct command *command);
/* Accepts NULL. Not from inside `output` or `consumed`. What still runs is left to run. */
void command_free(struct command *command);
