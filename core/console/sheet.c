#include "core/console/sheet.h"

#include "core/console/words.h"

#include <stdlib.h>
#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#define LABEL_WIDTH 8
#define GUTTER (LABEL_WIDTH + 3)
#define LEAST_ROOM 12

void add_styled(struct buf *out, const struct look *look, enum style style, const char *text, size_t length)
{
    static const char *const codes[] = {
        [STYLE_DIM] = "\033[2m",  [STYLE_STRONG] = "\033[1m",   [STYLE_GOOD] = "\033[32m",
        [STYLE_BAD] = "\033[31m", [STYLE_WARNING] = "\033[33m", [STYLE_ALARM] = "\033[1;31m",
    };
    bool styled = look->colour && style != STYLE_PLAIN && length > 0;
    buf_puts(out, styled ? codes[style] : "");
    buf_add(out, text, length);
    buf_puts(out, styled ? "\033[m" : "");
}

static void start_row(struct sheet *sheet, size_t position)
{
    if (sheet->count == sheet->capacity) {
        sheet->capacity = MAX(sheet->capacity * 2, 16);
        sheet->rows = xreallocarray(sheet->rows, sheet->capacity, sizeof(*sheet->rows));
    }
    buf_putc(&sheet->text, '\0');
    sheet->rows[sheet->count++] = (struct row){sheet->text.len, position};
}

static void add_mark(struct sheet *sheet, struct pen pen)
{
    const char plain[] = {pen.mark ? pen.mark : ' ', '\0'};
    const char *mark = pen.mark == MARK_QUOTED && sheet->look.utf8 ? "\u2502" : plain;
    bool is_change = pen.mark == '+' || pen.mark == '-';
    enum style style = is_change ? pen.style : STYLE_DIM;
    buf_putc(&sheet->text, ' ');
    add_styled(&sheet->text, &sheet->look, pen.mark ? style : STYLE_PLAIN, mark, strlen(mark));
    buf_putc(&sheet->text, ' ');
}

/* Adds the bytes of `text` from `from` up to `to` as a row. */
static void add_piece(struct sheet *sheet, struct pen pen, const char *text, size_t from, size_t to)
{
    struct buf *out = &sheet->text;
    start_row(sheet, sheet->length + from);
    const char *label = pen.label && from == 0 ? pen.label : "";
    size_t width = strnlen(label, LABEL_WIDTH);
    add_styled(out, &sheet->look, pen.loud_label ? pen.style : STYLE_DIM, label, width);
    buf_add(out, "        ", LABEL_WIDTH - width);
    add_mark(sheet, pen);
    add_styled(out, &sheet->look, pen.style, text + from, to - from);
}

/* Where the row that starts at `from` ends: after a space or comma, unless that would leave it half empty. */
static size_t row_end(const struct buf *text, size_t from, size_t room)
{
    size_t width = 0;
    size_t gap = 0;
    for (size_t at = from; at < text->len;) {
        ucs4_t character = 0;
        int used = u8_mbtouc(&character, (const uint8_t *)text->data + at, text->len - at);
        width += used == 1 ? 1 : (size_t)uc_width(character, "UTF-8");
        if (width > room)
            return gap ? gap : at;
        at += (size_t)used;
        if (width > room / 3 && (character == ' ' || (character == ',' && text->data[at] != ' ')))
            gap = at;
    }
    return text->len;
}

static size_t room_for_text(const struct sheet *sheet)
{
    return MAX(sheet->look.columns, GUTTER + LEAST_ROOM) - GUTTER;
}

void sheet_prose(struct sheet *sheet, struct pen pen, const char *text, size_t length)
{
    struct buf safe = {};
    words_prose(&safe, text, length, sheet->look.utf8);
    size_t from = 0;
    do {
        size_t to = row_end(&safe, from, room_for_text(sheet));
        add_piece(sheet, pen, buf_text(&safe), from, to);
        from = to;
    } while (from < safe.len);
    sheet->length += safe.len + 1;
    buf_free(&safe);
}

void sheet_say(struct sheet *sheet, struct pen pen, const char *format, ...)
{
    struct buf text = {};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    sheet_prose(sheet, pen, text.data, text.len);
    buf_free(&text);
}

void sheet_cite(struct sheet *sheet, struct pen pen, const char *words, const char *quoted)
{
    const struct pen quote = {.mark = MARK_QUOTED};
    struct buf row = {};
    words_prose(&row, words, strlen(words), sheet->look.utf8);
    buf_puts(&row, " | ");
    size_t from = row.len;
    words_prose(&row, quoted, strlen(quoted), sheet->look.utf8);
    sheet_prose(sheet, pen, words, strlen(words));
    if (row_end(&row, 0, room_for_text(sheet)) < row.len) {
        sheet_prose(sheet, quote, quoted, strlen(quoted));
    } else {
        add_mark(sheet, quote);
        buf_puts(&sheet->text, row.data + from);
        sheet->length += row.len - from + 1;
    }
    buf_free(&row);
}

/* Moves a row's end back to the start of an escape that it would split. */
static size_t before_escape(const char *text, size_t from, size_t to)
{
    for (size_t at = from; at < to; at++) {
        if (text[at] != '\\')
            continue;
        size_t length = text[at + 1] == 'U' ? 10 : text[at + 1] == 'u' ? 6 : text[at + 1] == 'x' ? 4 : 2;
        if (at + length > to && at > from)
            return at;
        at += length - 1;
    }
    return to;
}

void sheet_exact(struct sheet *sheet, struct pen pen, struct buf *text)
{
    size_t room = room_for_text(sheet);
    size_t from = 0;
    while (text->len - from > room) {
        size_t to = before_escape(text->data, from, row_end(text, from, room - 1));
        add_piece(sheet, pen, text->data, from, to);
        add_styled(&sheet->text, &sheet->look, STYLE_DIM, "\\", 1);
        pen.mark = MARK_CONTINUED;
        from = to;
    }
    add_piece(sheet, pen, buf_text(text), from, text->len);
    sheet->length += text->len + 1;
    buf_truncate(text, 0);
}

void sheet_add_gap(struct sheet *sheet)
{
    if (!sheet->tight)
        start_row(sheet, sheet->length);
}

void sheet_add_row(struct sheet *sheet, const char *row)
{
    start_row(sheet, sheet->length++);
    buf_puts(&sheet->text, row);
}

const char *sheet_row(const struct sheet *sheet, size_t index)
{
    return sheet->text.data + sheet->rows[index].offset;
}

size_t sheet_position(const struct sheet *sheet, size_t index)
{
    return index < sheet->count ? sheet->rows[index].position : sheet->length;
}

void sheet_free(struct sheet *sheet)
{
    buf_free(&sheet->text);
    free(sheet->rows);
    *sheet = (struct sheet){.look = sheet->look};
}
