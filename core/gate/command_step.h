/* The driver of command steps. */
#pragma once

#include "core/gate/command.h"

extern const struct step_driver command_driver;

/*
 * For a driver that differs only in how its command is launched, and otherwise uses command_driver's
 * functions. command_step_plan() fills in the spec's stages and input, and returns false if it has ended the
 * task instead. The caller may change them before command_step_run(), which returns the driver's state.
 */
bool command_step_plan(struct task *task, struct launch stages[STEP_MOST_STAGES], struct command_spec *spec);
void *command_step_run(struct task *task, struct command_spec *spec);
