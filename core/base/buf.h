/* A growing run of bytes, always followed by a NUL. {} is an empty one. */
#pragma once

#include "core/base/mem.h"

#include <stdarg.h>

struct buf {
    char *data; /* NULL until something is added, even nothing */
    size_t len;
    size_t cap;
};

/* Makes room for `more` bytes and returns where they go. buf_grew() then counts those that were written. */
char *buf_reserve(struct buf *buf, size_t more) NEVER_NULL;
void buf_grew(struct buf *buf, size_t written);

void buf_add(struct buf *buf, const void *data, size_t length);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void buf_truncate(struct buf *buf, size_t length);
void buf_drop_front(struct buf *buf, size_t length);

const char *buf_text(const struct buf *buf) NEVER_NULL;
/* Hands the text to the caller, and leaves the buffer empty. */
char *buf_take(struct buf *buf) NEVER_NULL;
void buf_free(struct buf *buf);
/* Zeroes it, then frees it. Growing may have left copies, so reserve the room for a secret at once. */
void buf_wipe(struct buf *buf);
