#include "core/admin/audit_span.h"

#include <string.h>

struct span span_of_fields(const struct audit_line *line)
{
    /* The commas after the event and before `prev` stand in for braces. */
    const char *start = line->event + line->event_length + 1;
    return (struct span){start, (size_t)(line->prev - strlen("\"prev\":\"") - start)};
}

/* `at` is just inside the string. */
static const char *past_string(const char *at, const char *end)
{
    for (const char *quote = at; (quote = memchr(quote, '"', (size_t)(end - quote))); quote++) {
        const char *escapes = quote;
        while (escapes > at && escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return quote + 1;
    }
    return end;
}

static const char *past_value(const char *at, const char *end)
{
    for (size_t depth = 0; at < end && (depth > 0 || (*at != ',' && *at != ':'));) {
        char byte = *at++;
        if (byte == '"')
            at = past_string(at, end);
        else if (byte == '{' || byte == '[')
            depth++;
        else if ((byte == '}' || byte == ']') && depth > 0)
            depth--;
    }
    return at;
}

bool span_next(struct span container, struct span *item)
{
    if (container.len <= 2 || container.data[0] == '"')
        return false;
    const char *end = container.data + container.len - 1;
    const char *before = item->data ? item->data + item->len : container.data;
    if (before >= end)
        return false;
    *item = (struct span){before + 1, (size_t)(past_value(before + 1, end) - (before + 1))};
    return true;
}

static bool is_string(struct span value)
{
    return value.len >= 2 && value.data[0] == '"';
}

static struct span unquoted(struct span value)
{
    return is_string(value) ? (struct span){value.data + 1, value.len - 2} : value;
}

bool span_is(struct span value, const char *text)
{
    value = unquoted(value);
    return value.len > 0 && value.len == strlen(text) && memcmp(value.data, text, value.len) == 0;
}

struct span span_member(struct span object, const char *key)
{
    for (struct span item = {}; span_next(object, &item);) {
        bool wanted = span_is(item, key);
        if (!span_next(object, &item))
            break;
        if (wanted)
            return item;
    }
    return (struct span){};
}

void span_decode(struct buf *out, struct span value)
{
    struct span bytes = unquoted(value);
    json_object *decoded = NULL;
    if (is_string(value) && memchr(bytes.data, '\\', bytes.len)) {
        json_tokener *tokener = allocated(json_tokener_new());
        decoded = json_tokener_parse_ex(tokener, value.data, (int)value.len);
        json_tokener_free(tokener);
    }
    if (decoded)
        bytes = (struct span){json_object_get_string(decoded), (size_t)json_object_get_string_len(decoded)};
    buf_add(out, bytes.len > 0 ? bytes.data : "", bytes.len);
    json_object_put(decoded);
}
