/* Input and file text, line by line, and edits as a diff. */
#include "core/console/render.h"
#include "core/console/words.h"

#include <stdlib.h>
#include <string.h>

/* A larger change is shown as all of the old and then all of the new, so time stays linear. */
#define MOST_CELLS (128 * KIB)

struct lines {
    struct text *items;
    size_t count;
};

void render_reading(struct sheet *sheet, const char *text, size_t length)
{
    if (sheet->look.utf8 && !words_are_ascii(text, length))
        sheet_prose(sheet, (struct pen){.label = "reads as", .mark = MARK_READING, .style = STYLE_DIM}, text,
                    length);
}

/* The last line keeps its newline, so joining the lines with newlines gives the text back. */
static struct lines split_lines(struct text text)
{
    struct lines lines = {};
    size_t most = 1;
    for (size_t at = 0; at < text.len; at++)
        most += text.data[at] == '\n';
    lines.items = xcalloc(most, sizeof(*lines.items));
    for (size_t at = 0; at < text.len;) {
        const char *end = memchr(text.data + at, '\n', text.len - at - 1);
        size_t length = end ? (size_t)(end - text.data) - at : text.len - at;
        lines.items[lines.count++] = (struct text){text.data + at, length};
        at += length + 1;
    }
    return lines;
}

static void render_line(struct sheet *sheet, const char *label, char mark, struct text line)
{
    enum style style = mark == '-' ? STYLE_BAD : mark == '+' ? STYLE_GOOD : STYLE_PLAIN;
    struct buf text = {};
    words_exact(&text, line.data, line.len);
    sheet_exact(sheet, (struct pen){.label = label, .mark = mark, .style = style}, &text);
    buf_free(&text);
    render_reading(sheet, line.data, line.len);
}

void render_text(struct sheet *sheet, const char *label, struct text text)
{
    struct lines lines = split_lines(text);
    if (lines.count == 0)
        sheet_say(sheet, (struct pen){.label = label, .style = STYLE_DIM}, "empty");
    for (size_t i = 0; i < lines.count; i++)
        render_line(sheet, i == 0 ? label : NULL, MARK_QUOTED, lines.items[i]);
    free(lines.items);
}

static bool is_same(struct text one, struct text other)
{
    return one.len == other.len && memcmp(one.data, other.data, one.len) == 0;
}

/* For each pair of places, how many lines the rests have in common. NULL if that is too much work. */
static uint32_t *count_common(struct lines old, struct lines new)
{
    size_t width = new.count + 1;
    if (old.count + 1 > MOST_CELLS / width)
        return NULL;
    uint32_t *common = xcalloc((old.count + 1) * width, sizeof(*common));
    for (size_t i = old.count; i-- > 0;) {
        for (size_t j = new.count; j-- > 0;) {
            uint32_t *cell = &common[i * width + j];
            *cell = is_same(old.items[i], new.items[j]) ? cell[width + 1] + 1 : MAX(cell[width], cell[1]);
        }
    }
    return common;
}

static void render_changes(struct sheet *sheet, struct lines old, struct lines new)
{
    uint32_t *common = count_common(old, new);
    size_t width = new.count + 1;
    for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
        bool both = i < old.count && j < new.count;
        if (both && is_same(old.items[i], new.items[j])) {
            render_line(sheet, NULL, MARK_QUOTED, old.items[i++]);
            j++;
        } else if (both ? !common || common[(i + 1) * width + j] >= common[i * width + j + 1]
                        : i < old.count) {
            render_line(sheet, NULL, '-', old.items[i++]);
        } else {
            render_line(sheet, NULL, '+', new.items[j++]);
        }
    }
    free(common);
}

static bool ends_a_line(struct text text)
{
    return text.len > 1 && text.data[text.len - 1] == '\n';
}

void render_diff(struct sheet *sheet, struct text old_text, struct text new_text)
{
    /* Left in, the final newline would make a line differ only because it is no longer the last. */
    bool whole_lines = ends_a_line(old_text) && ends_a_line(new_text);
    struct lines old = split_lines((struct text){old_text.data, old_text.len - whole_lines});
    struct lines new = split_lines((struct text){new_text.data, new_text.len - whole_lines});
    size_t shorter = MIN(old.count, new.count);
    size_t head = 0;
    size_t tail = 0;
    while (head < shorter && is_same(old.items[head], new.items[head]))
        render_line(sheet, NULL, MARK_QUOTED, old.items[head++]);
    while (head + tail < shorter && is_same(old.items[old.count - 1 - tail], new.items[new.count - 1 - tail]))
        tail++;
    render_changes(sheet, (struct lines){old.items + head, old.count - head - tail},
                   (struct lines){new.items + head, new.count - head - tail});
    for (size_t i = old.count - tail; i < old.count; i++)
        render_line(sheet, NULL, MARK_QUOTED, old.items[i]);
    if (whole_lines)
        sheet_say(sheet, (struct pen){.style = STYLE_DIM}, "both end with a newline");
    free(old.items);
    free(new.items);
}
