/* Text from hosts, written so that it cannot pass for fleetgate's own. */
#pragma once

#include "core/base/buf.h"

#define DATA_MARK "| "

/* Appends the text as one escaped line, without a newline, cut with "..." past `most` bytes. */
void quote_brief(struct buf *out, const char *text, size_t most);

/* Appends the bytes as whole lines, escaped, each after DATA_MARK. */
void quote_lines(struct buf *out, const char *data, size_t length);
/* How many of the first, or last, bytes quote_lines can write in `room`. A cut prefers a line's end. */
size_t quote_fit_start(const char *data, size_t length, size_t room);
size_t quote_fit_end(const char *data, size_t length, size_t room);

/* The length without a last character that is not whole. */
size_t whole_characters(const char *data, size_t length);
/* How many of the first bytes are all text or all binary, to about a kilobyte. `binary` says which. */
size_t alike_bytes(const char *data, size_t length, bool *binary);

/* Escapes a stream that comes in pieces, and keeps its lines. Start with {.mark = DATA_MARK} or "". */
struct quoter {
    const char *mark; /* without one, a carriage return is kept too */
    bool in_line;
    char partial[4];
    size_t partial_length;
};

void quoter_add(struct quoter *quoter, struct buf *out, const char *data, size_t length);
/* Also ends an open line. */
void quoter_finish(struct quoter *quoter, struct buf *out);
