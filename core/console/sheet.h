/*
 * Rows of text, wrapped for one terminal. A row is a label, a mark and text. Label and mark are always the
 * console's own, so whatever a client or host wrote stands to the right of them.
 */
#pragma once

#include "core/base/buf.h"

struct look {
    size_t columns;
    size_t rows;
    bool colour;
    bool utf8;
};

enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_STRONG,
    STYLE_GOOD,
    STYLE_BAD,
    STYLE_WARNING,
    STYLE_ALARM,
};

#define MARK_QUOTED '|'  /* a client's or a host's text */
#define MARK_READING '~' /* how the escapes above it read */
#define MARK_COMMAND '$'
#define MARK_CONTINUED '>'

struct pen {
    const char *label; /* at most 8 ASCII characters, or NULL */
    char mark;         /* or 0 */
    enum style style;
    bool loud_label; /* in `style` too, rather than dim */
};

struct row {
    size_t offset;   /* in the sheet's text */
    size_t position; /* how much content comes before it, which is the same at any width */
};

/* Start with {.look = ...}. */
struct sheet {
    struct look look;
    bool tight; /* leave out the gaps */
    struct buf text;
    struct row *rows;
    size_t count;
    size_t capacity;
    size_t length; /* the position of its end */
};

/* Any bytes, escaped by words_prose and wrapped between words. */
void sheet_prose(struct sheet *sheet, struct pen pen, const char *text, size_t length);
void sheet_say(struct sheet *sheet, struct pen pen, const char *format, ...) PRINTF_LIKE(3, 4);
/* The console's words, then MARK_QUOTED and a client's or host's: in one row if that fits, else below. */
void sheet_cite(struct sheet *sheet, struct pen pen, const char *words, const char *quoted);
/*
 * ASCII from words_quote or words_exact, of which no byte is lost: a row that goes on ends with a backslash,
 * and the next has MARK_CONTINUED. Empties `text`.
 */
void sheet_exact(struct sheet *sheet, struct pen pen, struct buf *text);
/* An empty row, which is no content. */
void sheet_add_gap(struct sheet *sheet);
/* A finished row, which the caller vouches for. */
void sheet_add_row(struct sheet *sheet, const char *row);

const char *sheet_row(const struct sheet *sheet, size_t index);
/* `index` may be the count. */
size_t sheet_position(const struct sheet *sheet, size_t index);
/* Leaves it empty, with its look alone. */
void sheet_free(struct sheet *sheet);

void add_styled(struct buf *out, const struct look *look, enum style style, const char *text, size_t length);
