/* Files that only root can change: the broker, its allowlist and the programs on that list. */
#pragma once

#include "core/base/problem.h"

/*
 * The real path of a file, if root alone can change it and every folder and link on the way to it. Otherwise
 * NULL, with a problem that says how to mend it; errno is then ENOENT only if something is missing.
 */
char *root_owned_path(const char *path, struct problem *problem);
