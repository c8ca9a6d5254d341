/* The driver of command steps. */
#pragma once

#include "core/gate/command.h"

extern const struct step_driver command_driver;

/* Fills in the spec's stages and input from the step. False if it has ended the task instead. */
bool command_step_plan(struct task *task, struct launch stages[STEP_MOST_STAGES], struct command_spec *spec);
/* Ends the task as its command ended. */
void command_step_end(struct task *task, const struct command_end *end);
