/* Input that comes in lines, with runs of raw bytes between them. {} is an empty one. */
#pragma once

#include "core/base/buf.h"

#include <sys/types.h>

#define INBOX_READ (256 * KIB)

struct inbox {
    struct buf bytes;
    size_t taken;
    size_t searched; /* no newline lies between `taken` and here */
};

/* One read, with its result. It ends the life of what the calls below have returned. */
ssize_t inbox_read(struct inbox *inbox, int fd, size_t most);
/* The next whole line without its newline, or NULL. */
const char *inbox_line(struct inbox *inbox, size_t *length);
/* Takes up to `most` bytes where they lie, and returns how many. */
size_t inbox_take(struct inbox *inbox, size_t most, const char **data);
size_t inbox_waiting(const struct inbox *inbox);
void inbox_free(struct inbox *inbox);
