#include "core/base/buf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *buf_reserve(struct buf *buf, size_t more)
{
    size_t needed = buf->len + more + 1;
    if (needed <= buf->len)
        abort();
    if (!buf->data || needed > buf->cap) {
        buf->cap = MAX(needed, MAX(buf->cap * 2, 32));
        buf->data = xreallocarray(buf->data, buf->cap, 1);
        buf->data[buf->len] = '\0';
    }
    return buf->data + buf->len;
}

void buf_grew(struct buf *buf, size_t written)
{
    buf->len += written;
    buf->data[buf->len] = '\0';
}

void buf_add(struct buf *buf, const void *data, size_t length)
{
    char *room = buf_reserve(buf, length);
    if (length > 0)
        memcpy(room, data, length);
    buf_grew(buf, length);
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char byte)
{
    *buf_reserve(buf, 1) = byte;
    buf_grew(buf, 1);
}

void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
{
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    buf_add(buf, allocated(length < 0 ? NULL : text), (size_t)length);
    free(text);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(buf, format, arguments);
    va_end(arguments);
}

void buf_truncate(struct buf *buf, size_t length)
{
    if (length < buf->len) {
        buf->len = length;
        buf->data[length] = '\0';
    }
}

void buf_drop_front(struct buf *buf, size_t length)
{
    size_t kept = buf->len - MIN(length, buf->len);
    if (kept < buf->len)
        memmove(buf->data, buf->data + buf->len - kept, kept);
    buf_truncate(buf, kept);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){};
    return text;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){};
}

void buf_wipe(struct buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->len);
    buf_free(buf);
}
