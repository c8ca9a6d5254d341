/* Finding programs on the fixed system path. */
#pragma once

#include "core/base/problem.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* A bare name's path, as a new string; or NULL. */
char *program_find(const char *name);

/* The same for any name that a step gives, with a problem if there is no such program. */
struct step;
char *program_resolve(const struct step *step, const char *name, struct problem *problem);

/* Whether this account can overwrite the file, or replace it or a folder or link on the way to it. */
bool program_is_writable(const char *path);
