/* Who could have written a file. Uses no NSS, which the static gate lacks. */
#pragma once

#include "core/base/problem.h"

#include <sys/types.h>

/* Fails, naming the mend, unless only `owner` and root can change or replace the open file. */
bool file_is_trusted(int fd, const char *path, uid_t owner, struct problem *problem);
