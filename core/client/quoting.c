#include "core/client/quoting.h"

#include "core/base/text.h"

#include <string.h>
#include <unistr.h>

#define BINARY_SAMPLE KIB

void quote_brief(struct buf *out, const char *text, size_t most)
{
    size_t start = out->len;
    text_escape(out, text, strnlen(text, most + 4));
    if (out->len - start <= most)
        return;
    buf_truncate(out, start + text_cut(out->data + start, out->len - start, most));
    buf_puts(out, "...");
}

static void add_whole(struct quoter *quoter, struct buf *out, const char *data, size_t length)
{
    for (size_t at = 0, end = 0; at < length; at = ++end) {
        const char *newline = quoter->mark[0] ? memchr(data + at, '\n', length - at) : data + at;
        end = newline ? (size_t)(newline - data) : length;
        while (end < length && data[end] != '\n' && data[end] != '\r')
            end++;
        if (!quoter->in_line)
            buf_puts(out, quoter->mark);
        text_escape(out, data + at, end - at);
        if (end < length)
            buf_putc(out, data[end]);
        quoter->in_line = end == length || data[end] != '\n';
    }
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

size_t whole_characters(const char *data, size_t length)
{
    for (size_t back = 1; back <= MIN(length, 3); back++) {
        ucs4_t character;
        if (u8_mbtoucr(&character, (const uint8_t *)data + length - back, back) == -2)
            return length - back;
    }
    return length;
}

void quoter_add(struct quoter *quoter, struct buf *out, const char *data, size_t length)
{
    struct buf joined = {};
    buf_add(&joined, quoter->partial, quoter->partial_length);
    buf_add(&joined, data, length);
    size_t whole = whole_characters(joined.data, joined.len);
    add_whole(quoter, out, joined.data, whole);
    quoter->partial_length = joined.len - whole;
    memcpy(quoter->partial, joined.data + whole, quoter->partial_length);
    buf_free(&joined);
}

void quoter_finish(struct quoter *quoter, struct buf *out)
{
    add_whole(quoter, out, quoter->partial, quoter->partial_length);
    if (quoter->in_line)
        buf_putc(out, '\n');
    *quoter = (struct quoter){.mark = quoter->mark};
}

void quote_lines(struct buf *out, const char *data, size_t length)
{
    struct quoter quoter = {.mark = DATA_MARK};
    add_whole(&quoter, out, data, length);
    quoter_finish(&quoter, out);
}

/* The most bytes, from the start or the end, that take at most `room` once they are quoted. */
static size_t fit_by_halving(const char *data, size_t length, size_t room, bool from_end)
{
    struct buf trial = {};
    size_t fits = 0;
    for (size_t most = MIN(length, room), tried = most; fits < most; tried = (fits + most + 1) / 2) {
        size_t start = from_end ? length - tried : 0;
        size_t end = from_end ? length : text_cut(data, length, tried);
        while (from_end && start > 0 && start < MIN(end, length - tried + 3) && is_continuation(data[start]))
            start++;
        buf_truncate(&trial, 0);
        quote_lines(&trial, data + start, end - start);
        if (trial.len <= room)
            fits = tried;
        else
            most = tried - 1;
    }
    buf_free(&trial);
    return fits;
}

static size_t outer_line_length(const char *data, size_t length, bool from_end)
{
    const char *newline = from_end ? memrchr(data, '\n', length - 1) : memchr(data, '\n', length);
    if (!newline)
        return length;
    return (size_t)(from_end ? data + length - (newline + 1) : newline + 1 - data);
}

/* The same, but faster: each line is quoted by itself, so only the one that does not fit needs a search. */
static size_t fit(const char *data, size_t length, size_t room, bool from_end)
{
    struct buf quoted = {};
    size_t fits = 0;
    while (fits < length) {
        size_t size = outer_line_length(from_end ? data : data + fits, length - fits, from_end);
        const char *line = from_end ? data + length - fits - size : data + fits;
        size_t left = room - quoted.len;
        if (size <= left)
            quote_lines(&quoted, line, size);
        if (size > left || quoted.len > room) {
            fits += fit_by_halving(line, size, left, from_end);
            break;
        }
        fits += size;
    }
    buf_free(&quoted);
    return fits;
}

size_t quote_fit_start(const char *data, size_t length, size_t room)
{
    size_t fits = text_cut(data, length, fit(data, length, room, false));
    const char *newline = fits < length ? memrchr(data + fits / 2, '\n', fits - fits / 2) : NULL;
    return newline ? (size_t)(newline + 1 - data) : fits;
}

size_t quote_fit_end(const char *data, size_t length, size_t room)
{
    size_t fits = fit(data, length, room, true);
    const char *newline = memchr(data + length - fits, '\n', fits / 2);
    if (newline)
        return (size_t)(data + length - newline - 1);
    for (size_t skipped = 0; skipped < 3 && fits > 0 && is_continuation(data[length - fits]); skipped++)
        fits--;
    return fits;
}

/* A stray byte does not make a log binary, and neither do colours or a list from `find -print0`. */
static bool looks_binary(const char *data, size_t length)
{
    size_t odd = 0;
    for (size_t at = 0; at < length;) {
        ucs4_t character;
        int used = u8_mbtoucr(&character, (const uint8_t *)data + at, length - at);
        odd += used < 0 || character < '\a' || (character > '\r' && character < ' ' && character != '\033');
        at += (size_t)MAX(used, 1);
    }
    return odd * (memchr(data, '\0', length) ? 10 : 3) > length;
}

size_t alike_bytes(const char *data, size_t length, bool *binary)
{
    size_t at = 0;
    for (size_t sample = 0; at < length; at += sample) {
        size_t rest = length - at;
        sample = rest < 2 * BINARY_SAMPLE ? rest : whole_characters(data + at, BINARY_SAMPLE);
        if (at == 0)
            *binary = looks_binary(data, sample);
        else if (looks_binary(data + at, sample) != *binary)
            break;
    }
    return at;
}
