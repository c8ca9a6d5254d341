/* One stream of output, kept within a limit: its start and its end, half each. */
#pragma once

#include "core/base/buf.h"

#include <stdint.h>

#define CAPTURE_LIMIT (16 * MIB)

/* Start with {.limit = N}, where N is at least 2. Only `total` and `limit` are for reading. */
struct capture {
    uint64_t total; /* bytes that the stream has carried, kept or not */
    size_t limit;
    struct buf head;
    struct buf tail; /* a ring once it is full */
    size_t tail_start;
};

void capture_add(struct capture *capture, const void *data, size_t length);
/* Counts bytes that were dropped before they got here. */
void capture_skip(struct capture *capture, uint64_t length);
/* Lowers the limit. The same bytes are then kept as if it had held from the start. */
void capture_shrink(struct capture *capture, size_t limit);
/* Leaves it empty, with its limit. */
void capture_free(struct capture *capture);

size_t capture_kept(const struct capture *capture);
/*
 * The next run of kept bytes at or after *offset in the stream. Moves *offset over dropped bytes to where the
 * run starts, and returns its length, which is 0 at the end.
 */
size_t capture_run(const struct capture *capture, uint64_t *offset, const char **data);
/* Appends the kept bytes that lie from `from` up to `to` in the stream. */
void capture_copy(const struct capture *capture, uint64_t from, uint64_t to, struct buf *out);
/* Orders by size, then by the kept bytes. */
int capture_compare(const struct capture *one, const struct capture *other);
