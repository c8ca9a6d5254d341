#include "core/console/words.h"

#include <string.h>
#include <strings.h>
#include <unistr.h>
#include <uniwidth.h>

#define MOST_MARKS 3 /* on one letter; a taller pile would reach into other rows */

static const struct cue {
    const char *text;
    const char *in_prose;
} cues[] = {{"[y]", "(y)"}, {"[a]", "(a)"}, {"sudo password", "sudo-password"}};

static const struct cue *cue_at(const char *text, size_t length)
{
    if (text[0] != '[' && text[0] != 's' && text[0] != 'S')
        return NULL;
    for (size_t i = 0; i < COUNT_OF(cues); i++)
        if (length >= strlen(cues[i].text) && strncasecmp(text, cues[i].text, strlen(cues[i].text)) == 0)
            return &cues[i];
    return NULL;
}

static bool is_printable(char byte)
{
    return byte >= ' ' && byte <= '~';
}

/* Escapes the run of unprintable bytes at `text` as text_quote does, and returns its length. */
static size_t add_escapes(struct buf *out, const char *text, size_t length)
{
    size_t run = 1;
    while (run < length && !is_printable(text[run]))
        run++;
    size_t start = out->len;
    text_quote(out, text, run);
    size_t inside = out->len - start - strlen("$''");
    memmove(out->data + start, out->data + start + strlen("$'"), inside);
    buf_truncate(out, start + inside);
    return run;
}

static void add_exact(struct buf *out, const char *text, size_t length, bool in_quotes)
{
    size_t blank_from = length;
    while (!in_quotes && blank_from > 0 && text[blank_from - 1] == ' ')
        blank_from--;
    for (size_t at = 0; at < length;) {
        if (!is_printable(text[at])) {
            at += add_escapes(out, text + at, length - at);
        } else if (at >= blank_from || cue_at(text + at, length - at)) {
            buf_printf(out, "\\x%02x", (unsigned char)text[at++]);
        } else {
            if (text[at] == '\\' || (in_quotes && text[at] == '\''))
                buf_putc(out, '\\');
            buf_putc(out, text[at++]);
        }
    }
}

void words_exact(struct buf *out, const char *text, size_t length)
{
    add_exact(out, text, length, false);
}

void words_quote(struct buf *out, const char *word)
{
    size_t start = out->len;
    size_t length = strlen(word);
    text_quote(out, word, length);
    /* A cue may also begin in the word before. */
    size_t at = start - MIN(start, strlen("sudo "));
    while (at < out->len && !cue_at(out->data + at, out->len - at))
        at++;
    if (at == out->len)
        return;
    buf_truncate(out, start);
    buf_puts(out, "$'");
    add_exact(out, word, length, true);
    buf_putc(out, '\'');
}

void words_prose(struct buf *out, const char *text, size_t length, bool utf8)
{
    struct buf plain = {};
    text_escape(&plain, text, length);
    size_t start = out->len;
    unsigned marks = MOST_MARKS;
    for (size_t at = 0; at < plain.len;) {
        ucs4_t character = 0;
        size_t used = (size_t)u8_mbtouc(&character, (const uint8_t *)plain.data + at, plain.len - at);
        int width = used == 1 ? 1 : uc_width(character, "UTF-8");
        marks = width > 0 ? 0 : marks + 1;
        if (character == '\t' || (used > 1 && (!utf8 || marks > MOST_MARKS)))
            add_escapes(out, plain.data + at, used);
        else
            buf_add(out, plain.data + at, used);
        at += used;
    }
    buf_free(&plain);
    for (size_t at = start; at < out->len; at++) {
        const struct cue *cue = cue_at(out->data + at, out->len - at);
        if (cue)
            memcpy(out->data + at, cue->in_prose, strlen(cue->in_prose));
    }
}

bool words_are_ascii(const char *text, size_t length)
{
    for (size_t at = 0; at < length; at++)
        if ((unsigned char)text[at] >= 0x80)
            return false;
    return true;
}
