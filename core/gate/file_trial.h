/* A file step's `validate` or `check`: a command of its own, so that sudoers and sudo's log see it. */
#pragma once

#include "core/gate/command.h"

struct trial;

/* `failure` is NULL if it succeeded. The handler may free the trial. */
typedef void trial_handler(void *arg, const char *failure);

/*
 * Runs `words`, one of the step's two commands, whose programs must have been looked up. "{}" becomes
 * `stand_in`, and in the output that becomes `real`, so that equal complaints fold across hosts.
 */
struct trial *trial_start(struct task *task, const struct strlist *words, const char *stand_in,
                          const char *real, trial_handler *ended, void *arg) NEVER_NULL;
struct command *trial_command(const struct trial *trial) NEVER_NULL;
/* Accepts NULL. */
void trial_free(struct trial *trial);
