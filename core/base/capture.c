#include "core/base/capture.h"

#include <string.h>

#define SMALL_PART (32 * KIB)
#define LARGE_PART (512 * KIB)

/* Skips the sizes in between: a fleet's streams would pass them together, and leave holes in the heap. */
static void add_to_part(struct buf *part, size_t most, const char *data, size_t length)
{
    if (part->len + length > SMALL_PART && part->len < LARGE_PART)
        buf_reserve(part, MIN(most, LARGE_PART) - part->len);
    buf_add(part, data, length);
}

static void add_to_tail(struct capture *capture, const char *data, size_t length)
{
    size_t size = capture->limit - capture->limit / 2;
    if (length > size) {
        data += length - size;
        length = size;
    }
    size_t fresh = MIN(length, size - capture->tail.len);
    add_to_part(&capture->tail, size, data, fresh);
    for (size_t at = fresh, run = 0; at < length; at += run) {
        run = MIN(length - at, size - capture->tail_start);
        memcpy(capture->tail.data + capture->tail_start, data + at, run);
        capture->tail_start = (capture->tail_start + run) % size;
    }
}

void capture_add(struct capture *capture, const void *data, size_t length)
{
    size_t to_head = 0;
    if (capture->total == capture->head.len)
        to_head = MIN(length, capture->limit / 2 - capture->head.len);
    if (to_head > 0)
        add_to_part(&capture->head, capture->limit / 2, data, to_head);
    if (length > to_head)
        add_to_tail(capture, (const char *)data + to_head, length - to_head);
    capture->total += length;
}

void capture_skip(struct capture *capture, uint64_t length)
{
    if (length == 0)
        return;
    buf_free(&capture->tail);
    capture->tail_start = 0;
    capture->total += length;
}

void capture_shrink(struct capture *capture, size_t limit)
{
    if (limit >= capture->limit)
        return;
    struct capture smaller = {.limit = limit};
    const char *data = NULL;
    uint64_t offset = 0;
    for (size_t run = 0; (run = capture_run(capture, &offset, &data)) > 0; offset += run) {
        capture_skip(&smaller, offset - smaller.total);
        capture_add(&smaller, data, run);
    }
    capture_skip(&smaller, capture->total - smaller.total);
    capture_free(capture);
    *capture = smaller;
}

void capture_free(struct capture *capture)
{
    buf_free(&capture->head);
    buf_free(&capture->tail);
    *capture = (struct capture){.limit = capture->limit};
}

size_t capture_kept(const struct capture *capture)
{
    return capture->head.len + capture->tail.len;
}

size_t capture_run(const struct capture *capture, uint64_t *offset, const char **data)
{
    if (*offset < capture->head.len) {
        *data = capture->head.data + *offset;
        return capture->head.len - (size_t)*offset;
    }
    uint64_t tail_offset = capture->total - capture->tail.len;
    *offset = MAX(*offset, tail_offset);
    if (*offset >= capture->total)
        return 0;
    size_t at = (capture->tail_start + (size_t)(*offset - tail_offset)) % capture->tail.len;
    *data = capture->tail.data + at;
    return MIN(capture->tail.len - at, (size_t)(capture->total - *offset));
}

void capture_copy(const struct capture *capture, uint64_t from, uint64_t to, struct buf *out)
{
    const char *data = NULL;
    for (size_t run = 0; (run = capture_run(capture, &from, &data)) > 0 && from < to; from += run)
        buf_add(out, data, (size_t)MIN(run, to - from));
}

int capture_compare(const struct capture *one, const struct capture *other)
{
    if (one->total != other->total)
        return one->total < other->total ? -1 : 1;
    for (uint64_t offset = 0;;) {
        const char *data[2] = {"", ""};
        uint64_t at[2] = {offset, offset};
        size_t first = capture_run(one, &at[0], &data[0]);
        size_t second = capture_run(other, &at[1], &data[1]);
        size_t run = MIN(first, second);
        if (at[0] != at[1])
            return at[0] < at[1] ? -1 : 1;
        int order = memcmp(data[0], data[1], run);
        if (order != 0 || run == 0)
            return order;
        offset = at[0] + run;
    }
}
