/*
 * The inside of an audit line. Whatever it holds is shown as harmless text. If it is JSON, the line that is
 * written for it is intact, and is no longer so after any one byte has changed.
 */
#include "core/admin/audit_show.h"
#include "tests/fuzz/support.h"

static void check_shown(struct text text)
{
    struct audit_line line;
    if (!audit_line_split(text.data, text.len, &line))
        return;
    struct buf out = {};
    audit_show_text(&out, &line);
    struct text rest = {out.data, out.len};
    for (bool first = true; rest.len > 0; first = false) {
        struct text row = take_line(&rest);
        assert(is_printable_ascii(row.data, row.len));
        assert(first == (row.data[0] != ' '));
    }
    buf_truncate(&out, 0);
    audit_show_json(&out, &line);
    buf_truncate(&out, out.len - 1);
    assert(strlen(out.data) == out.len && is_harmless(out.data));
    buf_free(&out);
}

static void check_written(json_object *fields, size_t choice)
{
    struct buf text = {};
    struct audit_head head = audit_head_empty();
    struct audit_line line;
    head = audit_line_print(&text, &head, "request", fields);
    size_t length = text.len - 1;
    assert(memchr(text.data, '\n', text.len) == text.data + length);
    assert(audit_line_split(text.data, length, &line));
    assert(line.seq == 1 && audit_line_is(&line, "request") && audit_line_is_intact(&line));
    assert(strcmp(audit_line_head(&line).hash, head.hash) == 0);
    text.data[choice % length] ^= 1;
    assert(!audit_line_split(text.data, length, &line) || !audit_line_is_intact(&line));
    buf_free(&text);
}

void fuzz(struct text input)
{
    check_shown(input);
    struct buf text = {};
    buf_puts(&text, "{\"v\":1,\"seq\":1,\"time\":\"\",\"event\":\"request\",");
    buf_add(&text, input.data, input.len);
    buf_printf(&text, ",\"prev\":\"%064d\",\"hash\":\"%064d\"}", 0, 0);
    check_shown((struct text){text.data, text.len});

    struct problem ignored;
    json_object *fields = js_parse(text.data, text.len, &ignored);
    if (fields)
        check_written(fields, input.len * 31);
    json_object_put(fields);
    buf_free(&text);
}
