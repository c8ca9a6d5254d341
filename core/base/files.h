/* Whole-file reads and writes. These block, so they suit small local files. */
#pragma once

#include "core/base/buf.h"
#include "core/base/problem.h"

#include <sys/types.h>

/* Makes the folder and its parents with mode 0700. Fails unless it is this user's; closes it to others. */
bool make_private_folder(const char *path, struct problem *problem);

/* Appends all that `fd` holds. Returns false with errno set: EFBIG past `most` bytes. */
bool read_all(int fd, size_t most, struct buf *out);
/* The same for a file that is named. */
bool read_file(const char *path, size_t most, struct buf *out);
/* Writes everything to a descriptor that may block. Returns false with errno set. */
bool write_all(int fd, const void *data, size_t length);
/* A descriptor, closed on exec, that reads these bytes from memory. -1 with errno set. */
int sealed_input(const void *data, size_t length);
/* Replaces the file atomically and durably, with mode 0600. */
bool replace_file(const char *path, const void *data, size_t length, struct problem *problem);
