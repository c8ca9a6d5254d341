#include "core/admin/audit_show.h"

#include "core/admin/audit_span.h"
#include "core/base/text.h"

#include <string.h>
#include <unistr.h>

#define MOST_DEPTH 8

struct writer {
    struct buf *out;
    struct buf scratch;
};

static void add_value(struct writer *writer, struct span value, int depth);

static bool opens_with(struct span value, char bracket)
{
    return value.len > 0 && value.data[0] == bracket;
}

/* Quoted as at the prompt, so that a value cannot pass for another field. */
static void add_word(struct writer *writer, struct span value)
{
    buf_truncate(&writer->scratch, 0);
    span_decode(&writer->scratch, value);
    text_quote(writer->out, writer->scratch.data, writer->scratch.len);
}

static void add_items(struct writer *writer, struct span array, const char *separator, int depth)
{
    size_t count = 0;
    for (struct span item = {}; span_next(array, &item); count++) {
        buf_puts(writer->out, count > 0 ? separator : "");
        add_value(writer, item, depth);
    }
}

static void add_pipeline(struct writer *writer, struct span pipeline, int depth)
{
    buf_putc(writer->out, '$');
    size_t count = 0;
    for (struct span stage = {}; span_next(pipeline, &stage); count++) {
        buf_puts(writer->out, count > 0 ? " | " : " ");
        add_items(writer, stage, " ", depth);
    }
}

static bool is_list_of_objects(struct span value)
{
    return opens_with(value, '[') && value.len > 1 && value.data[1] == '{';
}

/* At the top, lists of objects are left for lines of their own. Returns whether there were any. */
static bool add_members(struct writer *writer, struct span object, int depth)
{
    bool skipped = false;
    size_t count = 0;
    for (struct span item = {}; span_next(object, &item);) {
        struct span key = item;
        if (!span_next(object, &item))
            break;
        if (depth == 0 && is_list_of_objects(item)) {
            skipped = true;
            continue;
        }
        buf_puts(writer->out, count++ > 0 || depth == 0 ? " " : "");
        if (span_is(key, "pipeline")) {
            add_pipeline(writer, item, depth + 1);
            continue;
        }
        add_word(writer, key);
        buf_putc(writer->out, '=');
        add_value(writer, item, depth + 1);
    }
    return skipped;
}

static void add_value(struct writer *writer, struct span value, int depth)
{
    if (depth < MOST_DEPTH && opens_with(value, '{')) {
        buf_putc(writer->out, '{');
        add_members(writer, value, depth);
        buf_putc(writer->out, '}');
    } else if (depth < MOST_DEPTH && opens_with(value, '[')) {
        buf_putc(writer->out, '(');
        add_items(writer, value, " ", depth + 1);
        buf_putc(writer->out, ')');
    } else {
        add_word(writer, value);
    }
}

static void add_lists(struct writer *writer, struct span fields)
{
    for (struct span item = {}; span_next(fields, &item);) {
        struct span key = item;
        if (!span_next(fields, &item) || !is_list_of_objects(item))
            continue;
        for (struct span object = {}; span_next(item, &object);) {
            buf_puts(writer->out, "    ");
            add_word(writer, key);
            buf_puts(writer->out, ": ");
            add_members(writer, object, 1);
            buf_putc(writer->out, '\n');
        }
    }
}

void audit_show_text(struct buf *out, const struct audit_line *line)
{
    struct writer writer = {.out = out};
    struct span fields = span_of_fields(line);
    text_quote(out, line->time, line->time_length);
    buf_putc(out, ' ');
    text_quote(out, line->event, line->event_length);
    bool has_lists = add_members(&writer, fields, 0);
    buf_putc(out, '\n');
    if (has_lists)
        add_lists(&writer, fields);
    buf_free(&writer.scratch);
}

static void add_json_escape(struct buf *out, uint32_t character)
{
    if (character > 0xFFFF) {
        buf_printf(out, "\\u%04x", 0xD800 + ((character - 0x10000) >> 10));
        character = 0xDC00 + (character & 0x3FF);
    }
    buf_printf(out, "\\u%04x", character);
}

void audit_show_json(struct buf *out, const struct audit_line *line)
{
    const uint8_t *text = (const uint8_t *)line->text;
    size_t copied = 0;
    for (size_t at = 0; at < line->length;) {
        if (text[at] >= ' ' && text[at] <= '~') {
            at++;
            continue;
        }
        uint32_t character = 0;
        size_t used = (size_t)u8_mbtouc(&character, text + at, line->length - at);
        if (character == 0xFFFD || char_is_hidden(character)) {
            buf_add(out, text + copied, at - copied);
            add_json_escape(out, character);
            copied = at + used;
        }
        at += used;
    }
    buf_add(out, text + copied, line->length - copied);
    buf_putc(out, '\n');
}
