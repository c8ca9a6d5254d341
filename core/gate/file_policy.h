/* The files that no file step may touch (C4). */
#pragma once

#include "core/request/step.h"

/* Appends their paths. `config` is the gate's --config, or empty. */
void policy_files_list(struct strlist *paths, const char *config);

/*
 * Refuses a step that names one, before any prompt. It goes by the spelling alone, since nothing is read
 * before approval; links are caught when the step runs.
 */
bool policy_files_check(const struct step *step, struct problem *problem);
