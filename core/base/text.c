#include "core/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>

#define REPLACEMENT 0xFFFDU

/* Returns the character's length, or 0 where the bytes are not UTF-8. */
static size_t decode(const char *text, size_t length, uint32_t *character)
{
    *character = (unsigned char)text[0];
    if (*character < 0x80)
        return 1;
    int used = u8_mbtoucr(character, (const uint8_t *)text, length);
    return used > 0 ? (size_t)used : 0;
}

/* NULL if there is none. u8_check goes byte by byte, so it is spared the ASCII that most text consists of. */
static const char *find_broken_byte(const char *text, size_t length)
{
    for (uint64_t word = 0; length >= sizeof(word); text += sizeof(word), length -= sizeof(word)) {
        memcpy(&word, text, sizeof(word));
        if (word & 0x8080808080808080U)
            break;
    }
    return length > 0 ? (const char *)u8_check((const uint8_t *)text, length) : NULL;
}

bool text_is_utf8(const char *text, size_t length)
{
    return !find_broken_byte(text, length);
}

size_t text_bom_length(const char *text, size_t length)
{
    static const char mark[] = "\xEF\xBB\xBF";
    return length >= strlen(mark) && memcmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
}

bool char_is_hidden(uint32_t character)
{
    if (character < 0x80)
        return (character < ' ' && character != '\t') || character == 0x7F;
    const uint32_t categories =
        UC_CATEGORY_MASK_Cc | UC_CATEGORY_MASK_Cf | UC_CATEGORY_MASK_Zl | UC_CATEGORY_MASK_Zp;
    return uc_is_general_category_withtable(character, categories) ||
           uc_is_property_default_ignorable_code_point(character) ||
           uc_is_property_not_a_character(character);
}

bool text_is_plain(const char *text, size_t length, uint32_t *first)
{
    for (size_t at = 0, used = 0; at < length; at += used) {
        used = decode(text + at, length - at, first);
        if (used == 0)
            *first = REPLACEMENT;
        /* json-c turns broken surrogates into U+FFFD, so it may stand for something else. */
        if (*first == REPLACEMENT || char_is_hidden(*first))
            return false;
    }
    return true;
}

void text_repair(struct buf *out, const char *text, size_t length)
{
    const char *bad = NULL;
    while ((bad = find_broken_byte(text, length))) {
        buf_add(out, text, (size_t)(bad - text));
        buf_puts(out, "\xEF\xBF\xBD");
        length -= (size_t)(bad - text) + 1;
        text = bad + 1;
    }
    buf_add(out, text, length);
}

/* Escapes the character at `text`, and returns how many bytes that took. */
static size_t add_escape(struct buf *out, const char *text, size_t length)
{
    uint32_t character = 0;
    size_t used = decode(text, length, &character);
    const char *named = text[0] == '\n' ? "\\n" : text[0] == '\r' ? "\\r" : text[0] == '\t' ? "\\t" : NULL;
    if (named)
        buf_puts(out, named);
    else if (used <= 1)
        buf_printf(out, "\\x%02x", (unsigned char)text[0]);
    else if (character <= 0xFFFF)
        buf_printf(out, "\\u%04" PRIx32, character);
    else
        buf_printf(out, "\\U%08" PRIx32, character);
    return MAX(used, 1);
}

static bool is_printable_ascii(char byte)
{
    return byte >= ' ' && byte <= '~';
}

/* Nearly all text is such, so this sets the speed of everything that shows output. */
static size_t skip_printable_ascii(const char *text, size_t at, size_t length)
{
    while (at < length && is_printable_ascii(text[at]))
        at++;
    return at;
}

void text_escape(struct buf *out, const char *text, size_t length)
{
    size_t copied = 0;
    for (size_t at = 0; (at = skip_printable_ascii(text, at, length)) < length;) {
        uint32_t character = 0;
        size_t used = decode(text + at, length - at, &character);
        if (used > 0 && character != REPLACEMENT && !char_is_hidden(character)) {
            at += used;
            continue;
        }
        buf_add(out, text + copied, at - copied);
        at += add_escape(out, text + at, length - at);
        copied = at;
    }
    buf_add(out, length > 0 ? text + copied : "", length - copied);
}

void text_escape_lines(struct buf *out, const char *indent, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        buf_puts(out, indent);
        text_escape(out, text, length);
        buf_putc(out, '\n');
        text += length + (text[length] == '\n');
    }
}

size_t text_cut(const char *text, size_t length, size_t limit)
{
    if (length <= limit)
        return length;
    size_t cut = limit;
    while (cut > 0 && limit - cut < 3 && ((unsigned char)text[cut] & 0xC0) == 0x80)
        cut--;
    return cut;
}

static bool needs_no_quotes(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           (byte != '\0' && strchr("_-+=:,./@%", byte));
}

void text_quote(struct buf *out, const char *word, size_t length)
{
    bool bare = length > 0;
    bool literal = true;
    for (size_t at = 0; at < length; at++) {
        bare = bare && needs_no_quotes(word[at]);
        literal = literal && is_printable_ascii(word[at]) && word[at] != '\'';
    }
    if (bare) {
        buf_add(out, word, length);
        return;
    }
    buf_puts(out, literal ? "'" : "$'");
    for (size_t at = 0; at < length;) {
        if (!is_printable_ascii(word[at])) {
            at += add_escape(out, word + at, length - at);
            continue;
        }
        if (!literal && (word[at] == '\'' || word[at] == '\\'))
            buf_putc(out, '\\');
        buf_putc(out, word[at++]);
    }
    buf_putc(out, '\'');
}

void text_quote_argv(struct buf *out, const struct strlist *argv)
{
    for (size_t i = 0; i < argv->count; i++) {
        if (i > 0)
            buf_putc(out, ' ');
        text_quote(out, argv->items[i], strlen(argv->items[i]));
    }
}

void text_wrap(struct buf *out, const char *line, size_t length, size_t indent, size_t width)
{
    size_t column = 0;
    for (size_t at = 0; at < length;) {
        size_t word = at;
        while (word < length && line[word] == ' ')
            word++;
        const char *space = memchr(line + word, ' ', length - word);
        size_t end = space ? (size_t)(space - line) : length;
        if (column > indent && column + (end - at) > width) {
            buf_printf(out, "\n%*s", (int)indent, "");
            column = indent;
            at = word;
        }
        buf_add(out, line + at, end - at);
        column += end - at;
        at = end;
    }
    buf_putc(out, '\n');
}

void text_size(struct buf *out, uint64_t bytes)
{
    if (bytes < 1000) {
        buf_printf(out, "%" PRIu64 " byte%s", bytes, plural(bytes));
        return;
    }
    const char *unit = "kMGTPE";
    double size = (double)bytes / 1000;
    for (; size >= 999.95; unit++)
        size /= 1000;
    buf_printf(out, "%.1f %cB", size, *unit);
}

bool text_to_number(const char *text, uint64_t most, uint64_t *number)
{
    if (text[0] < '0' || text[0] > '9')
        return false;
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return errno == 0 && *end == '\0' && *number <= most;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}
