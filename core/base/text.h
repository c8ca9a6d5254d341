/* Text from users, agents and hosts: checking it, and writing it so that it stays text. */
#pragma once

#include "core/base/buf.h"
#include "core/base/strlist.h"

#include <stdint.h>

bool text_is_utf8(const char *text, size_t length);
/* Of the byte order mark that some editors put first; 0 without one. */
size_t text_bom_length(const char *text, size_t length);

/* A control character other than tab, or one that is invisible or changes direction (C6). */
bool char_is_hidden(uint32_t character);

/* Whether it is UTF-8 without hidden characters. If not, *first is the offender (U+FFFD for bad UTF-8). */
bool text_is_plain(const char *text, size_t length, uint32_t *first);

/* Appends the bytes with every invalid sequence replaced by U+FFFD. */
void text_repair(struct buf *out, const char *text, size_t length);

/* Appends the bytes with hidden characters (newline too) and invalid bytes written as \n, \xNN or \uNNNN. */
void text_escape(struct buf *out, const char *text, size_t length);

/* The same for each line, behind `indent`. Each ends with a newline. */
void text_escape_lines(struct buf *out, const char *indent, const char *text);

/* The longest length up to `limit` that does not end inside a character. */
size_t text_cut(const char *text, size_t length, size_t limit);

/*
 * Appends one word in printable ASCII, quoted so that bash reads back the same bytes: bare, '...' or $'...'.
 * Different words never give the same text (C1).
 */
void text_quote(struct buf *out, const char *word, size_t length);
void text_quote_argv(struct buf *out, const struct strlist *argv);

/* Appends one line and its newline, broken at spaces to fit `width`. Further rows start at `indent`. */
void text_wrap(struct buf *out, const char *line, size_t length, size_t indent, size_t width);

/* Appends "512 bytes", "1.5 kB", "200.0 MB". */
void text_size(struct buf *out, uint64_t bytes);

bool text_starts_with(const char *text, const char *start);
/* Reads a whole string of decimal digits. */
bool text_to_number(const char *text, uint64_t most, uint64_t *number);

/* The ending of a regular noun. */
const char *plural(size_t count);
