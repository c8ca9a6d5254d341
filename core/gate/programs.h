/* Finding the programs that steps name. */
#pragma once

#include "core/base/problem.h"
#include "core/base/system_path.h"

struct step;

/* The path for a name that a step gives, as a new string. NULL, with a problem, if there is none. */
char *program_resolve(const struct step *step, const char *name, struct problem *problem);

/* Whether this account can create, overwrite or replace the file, or a folder or link on the way to it. */
bool program_is_writable(const char *path);

/* Whether this account can choose what runs with privilege under `name`, which need not exist (G1). */
bool program_needs_warning(const struct step *step, const char *name);
