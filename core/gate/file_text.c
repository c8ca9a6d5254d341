#include "core/gate/file_text.h"

#include <stdlib.h>
#include <string.h>

static void add_piece(struct new_text *text, const char *data, size_t length)
{
    if (length == 0)
        return;
    if (text->count == text->cap) {
        text->cap = 2 * text->cap + 4;
        text->pieces = xreallocarray(text->pieces, text->cap, sizeof(*text->pieces));
    }
    text->pieces[text->count++] = (struct text){data, length};
    text->size += length;
}

/* The first place at or after `from`, or NULL. */
static const char *find(struct text within, const char *from, struct text wanted)
{
    return memmem(from, (size_t)(within.data + within.len - from), wanted.data, wanted.len);
}

void new_text_add(struct new_text *text, struct text piece, const struct secret *secret)
{
    static const struct text marker = {SECRET_MARKER, sizeof(SECRET_MARKER) - 1};
    const char *rest = piece.data;
    for (const char *at = NULL; secret && (at = find(piece, rest, marker)); rest = at + marker.len) {
        add_piece(text, rest, (size_t)(at - rest));
        add_piece(text, secret->data, secret->len);
    }
    add_piece(text, rest, (size_t)(piece.data + piece.len - rest));
}

static size_t line_of(struct text file, const char *place)
{
    size_t line = 1;
    for (const char *at = file.data; at < place; at++)
        line += *at == '\n';
    return line;
}

static const char *hint_for_missing(struct text file, const struct file_step *edit)
{
    static const struct text crlf = {"\r\n", 2};
    struct text old = edit->old_text;
    if (memchr(old.data, '\n', old.len) && !find(old, old.data, crlf) && find(file, file.data, crlf))
        return "the file's lines end with \\r\\n, and so must those of \"old\"";
    const char *made = edit->new_text.len > 0 ? find(file, file.data, edit->new_text) : NULL;
    if (made && !find(file, made + 1, edit->new_text))
        return "\"new\" is there, so the edit may have been made before";
    return "read the file, and copy the text exactly, with its whitespace";
}

bool new_text_edit(struct new_text *text, struct text file, const struct file_step *edit,
                   const struct secret *secret, struct problem *problem)
{
    const char *first = find(file, file.data, edit->old_text);
    if (!first)
        return fail(problem, "\"old\" was not found in the file; %s", hint_for_missing(file, edit));
    const char *second = find(file, first + 1, edit->old_text);
    if (second)
        return fail(problem,
                    "\"old\" occurs more than once, in lines %zu and %zu; add text around it until it occurs "
                    "exactly once",
                    line_of(file, first), line_of(file, second));
    const char *after = first + edit->old_text.len;
    add_piece(text, file.data, (size_t)(first - file.data));
    new_text_add(text, edit->new_text, secret);
    add_piece(text, after, (size_t)(file.data + file.len - after));
    return true;
}

bool new_text_equals(const struct new_text *text, struct text other)
{
    bool equal = text->size == other.len;
    for (size_t i = 0; equal && i < text->count; other.data += text->pieces[i++].len)
        equal = memcmp(other.data, text->pieces[i].data, text->pieces[i].len) == 0;
    return equal;
}

void new_text_free(struct new_text *text)
{
    free(text->pieces);
    *text = (struct new_text){};
}
