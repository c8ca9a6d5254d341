#include "core/gate/mask.h"

#include <ctype.h>
#include <nettle/base16.h>
#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

#define ALIGNMENTS 3
#define MOST_FORMS (3 + ALIGNMENTS)
#define SHORTEST_BASE64 4 /* less would turn up all over ordinary text */
#define MOST_SEPARATORS 2 /* between two characters: a line's end, or a space in a dump */

enum encoding {
    PLAIN,
    URL,
    HEX,
    BASE64
};

/* One way to write the secret. */
struct form {
    enum encoding encoding;
    char *text;
    size_t length;
};

struct mask {
    struct form forms[MOST_FORMS];
    size_t form_count;
    bool starts[256]; /* the bytes that a form can start with */
    struct buf held;
};

enum match {
    MATCH_NO,
    MATCH_SO_FAR,
    MATCH_YES
};

/* Folds the variants of an encoding into one: letter case in hex, and base64's URL-safe alphabet. */
static char fold(enum encoding encoding, char byte)
{
    if (encoding == HEX)
        return (char)tolower((unsigned char)byte);
    if (encoding == BASE64 && (byte == '-' || byte == '_'))
        return byte == '-' ? '+' : '/';
    return byte;
}

static bool is_separator(enum encoding encoding, char byte)
{
    bool ends_line = byte == '\n' || byte == '\r';
    return encoding == BASE64 ? ends_line : encoding == HEX && (ends_line || byte == ' ' || byte == ':');
}

/* Encoders differ in what they escape, so any byte may come as %XX. */
static enum match match_escape(char wanted, const char *data, size_t length)
{
    char escape[3] = {'%'};
    base16_encode_single(escape + 1, (uint8_t)wanted);
    for (size_t i = 0; i < MIN(length, sizeof(escape)); i++)
        if (fold(HEX, data[i]) != escape[i])
            return MATCH_NO;
    return length < sizeof(escape) ? MATCH_SO_FAR : MATCH_YES;
}

static enum match match_form(const struct form *form, const char *data, size_t length, size_t *used)
{
    size_t at = 0;
    for (size_t i = 0; i < form->length; i++) {
        for (int n = 0; i > 0 && n < MOST_SEPARATORS && at < length && is_separator(form->encoding, data[at]);
             n++)
            at++;
        if (at == length)
            return MATCH_SO_FAR;
        char wanted = form->text[i];
        enum match escape = form->encoding == URL ? match_escape(wanted, data + at, length - at) : MATCH_NO;
        if (escape == MATCH_SO_FAR)
            return MATCH_SO_FAR;
        bool is_plus = form->encoding == URL && wanted == ' ' && data[at] == '+';
        if (escape == MATCH_NO && !is_plus && fold(form->encoding, data[at]) != wanted)
            return MATCH_NO;
        at += escape == MATCH_YES ? 3 : 1;
    }
    *used = at;
    return MATCH_YES;
}

/* The longest form that starts here. It waits for any that may yet fit, so chunking changes nothing. */
static enum match match_any(const struct mask *mask, const char *data, size_t length, bool last, size_t *used)
{
    *used = 0;
    for (size_t i = 0; i < mask->form_count; i++) {
        size_t form_used = 0;
        if (match_form(&mask->forms[i], data, length, &form_used) == MATCH_SO_FAR && !last)
            return MATCH_SO_FAR;
        *used = MAX(*used, form_used);
    }
    return *used > 0 ? MATCH_YES : MATCH_NO;
}

static void add_form(struct mask *mask, enum encoding encoding, const char *text, size_t length)
{
    struct form *form = &mask->forms[mask->form_count++];
    *form = (struct form){encoding, memcpy(xcalloc(length, 1), text, length), length};
    for (int byte = 0; byte < 256; byte++) {
        size_t used = 0;
        mask->starts[byte] |= match_form(form, &(char){(char)byte}, 1, &used) != MATCH_NO;
    }
}

/* Only the characters that the secret alone decides, when `before` bytes precede it in its group of three. */
static void add_base64(struct mask *mask, const struct secret *secret, size_t before)
{
    uint8_t shifted[ALIGNMENTS + SECRET_LIMIT] = {};
    char text[BASE64_ENCODE_RAW_LENGTH(sizeof(shifted))];
    memcpy(shifted + before, secret->data, secret->len);
    base64_encode_raw(text, before + secret->len, shifted);
    size_t first = (8 * before + 5) / 6;
    size_t end = 8 * (before + secret->len) / 6;
    if (end >= first + SHORTEST_BASE64)
        add_form(mask, BASE64, text + first, end - first);
    explicit_bzero(shifted, sizeof(shifted));
    explicit_bzero(text, sizeof(text));
}

struct mask *mask_new(const struct secret *secret)
{
    struct mask *mask = xcalloc(1, sizeof(*mask));
    add_form(mask, PLAIN, secret->data, secret->len);
    add_form(mask, URL, secret->data, secret->len);
    char hex[BASE16_ENCODE_LENGTH(SECRET_LIMIT)];
    base16_encode_update(hex, secret->len, (const uint8_t *)secret->data);
    add_form(mask, HEX, hex, BASE16_ENCODE_LENGTH(secret->len));
    explicit_bzero(hex, sizeof(hex));
    for (size_t before = 0; before < ALIGNMENTS; before++)
        add_base64(mask, secret, before);
    return mask;
}

static void filter(struct mask *mask, const void *data, size_t length, bool last, struct buf *out)
{
    struct buf text = {};
    buf_reserve(&text, mask->held.len + length);
    buf_add(&text, buf_text(&mask->held), mask->held.len);
    buf_add(&text, data, length);
    buf_wipe(&mask->held);

    size_t shown = 0;
    size_t at = 0;
    while (at < text.len) {
        size_t used = 0;
        enum match match = mask->starts[(uint8_t)text.data[at]]
                               ? match_any(mask, text.data + at, text.len - at, last, &used)
                               : MATCH_NO;
        if (match == MATCH_SO_FAR)
            break;
        if (match == MATCH_NO) {
            at++;
            continue;
        }
        buf_add(out, text.data + shown, at - shown);
        buf_puts(out, MASK_TEXT);
        shown = at += used;
    }
    buf_add(out, text.data + shown, at - shown);
    buf_add(&mask->held, text.data + at, text.len - at);
    buf_wipe(&text);
}

void mask_feed(struct mask *mask, const void *data, size_t length, struct buf *out)
{
    filter(mask, data, length, false, out);
}

void mask_finish(struct mask *mask, struct buf *out)
{
    filter(mask, "", 0, true, out);
}

void mask_free(struct mask *mask)
{
    if (!mask)
        return;
    for (size_t i = 0; i < mask->form_count; i++) {
        explicit_bzero(mask->forms[i].text, mask->forms[i].length);
        free(mask->forms[i].text);
    }
    buf_wipe(&mask->held);
    explicit_bzero(mask, sizeof(*mask));
    free(mask);
}
