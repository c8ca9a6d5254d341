/* One process of a pipeline, in a group of its own: from its start, through sudo or pkexec, to its end. */
#pragma once

#include "core/gate/children.h"
#include "core/gate/command.h"
#include "core/gate/login.h"

enum stage_state {
    STAGE_NEW,
    STAGE_STARTING, /* sudo or pkexec has not yet been seen to reach the command */
    STAGE_RUNNING,
    STAGE_EXITED,
    STAGE_REFUSED, /* the command did not run */
};

struct stage;

/* `changed` is called when the state changes, except inside a stage_* call. It must not free the stage. */
struct stage *stage_new(struct task *task, const struct launch *launch, void (*changed)(void *arg),
                        void *arg);
void stage_free(struct stage *stage);

/*
 * `fds` are as in child_spec, and `errors` is the reading end of fds[2]. They and `login` are borrowed for as
 * long as the state is STAGE_STARTING.
 */
void stage_start(struct stage *stage, const int fds[CHILD_FDS], int errors, struct login *login);
void stage_refuse(struct stage *stage, const char *reason);
/* The login's state has changed. */
void stage_look_again(struct stage *stage);

enum stage_state stage_state(const struct stage *stage);
/* Whether a helper of sudo or pkexec might see its descriptors before the command does. */
bool stage_may_ask(const struct stage *stage);
struct stage_end stage_status(const struct stage *stage);
const char *stage_refusal(const struct stage *stage);
/* The start of its standard error, if that had to be read to see who wrote it. */
const struct buf *stage_early_errors(const struct stage *stage);

/* sudo tells of a failed exec only after it was seen to pass. So show it what it wrote, then settle it. */
void stage_note_errors(struct stage *stage, const char *data, size_t length);
void stage_settle(struct stage *stage);

enum force {
    FORCE_ASK,    /* SIGTERM */
    FORCE_INSIST, /* SIGKILL, with the command's own rights */
    FORCE_LAST,   /* also sudo itself, which then can kill nothing more */
};
void stage_kill(struct stage *stage, enum force force);
/* Whether nothing is left of its group. */
bool stage_is_gone(struct stage *stage);
