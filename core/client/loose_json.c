#include "core/client/loose_json.h"

#include "core/base/text.h"
#include "core/client/reply.h"

#include <string.h>

#define LARGEST_EXACT_DOUBLE 9007199254740992.0

json_object *loose_parse(const char *text, size_t length, struct problem *problem)
{
    size_t start = 0;
    while (start < length && text[start] && strchr(" \t\r\n", text[start]))
        start++;
    if (start == length || text[start] == '{')
        return js_parse(text, length, problem);

    struct buf wrapped = {};
    buf_puts(&wrapped, "{\"\":");
    buf_add(&wrapped, text, length);
    buf_putc(&wrapped, '}');
    json_object *wrapper = js_parse(wrapped.data, wrapped.len, problem);
    json_object *value = NULL;
    if (wrapper && json_object_object_length(wrapper) == 1)
        value = json_object_get(json_object_object_get(wrapper, ""));
    if (!value)
        problem_set(problem, "malformed JSON: expected one whole array or object");
    json_object_put(wrapper);
    buf_free(&wrapped);
    return value;
}

static json_object *from_string(json_object *value, json_object *schema)
{
    const char *text = json_object_get_string(value);
    size_t length = (size_t)json_object_get_string_len(value);
    uint64_t number = 0;
    struct problem ignored;
    if (strlen(text) != length)
        return NULL;
    if (field_is(schema, "type", "boolean") && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0))
        return allocated(json_object_new_boolean(text[0] == 't'));
    if (field_is(schema, "type", "integer") && text_to_number(text, INT64_MAX, &number))
        return allocated(json_object_new_int64((int64_t)number));
    if (!field_is(schema, "type", "array") && !field_is(schema, "type", "object"))
        return NULL;
    json_object *inner = loose_parse(text, length, &ignored);
    if (field_is(schema, "type", json_type_to_name(json_object_get_type(inner))))
        return inner;
    json_object_put(inner);
    return NULL;
}

/* A value to stand in its place, or NULL to keep it. */
static json_object *converted(json_object *value, json_object *schema)
{
    json_object *other = json_object_is_type(value, json_type_string) ? from_string(value, schema) : NULL;
    if (json_object_is_type(value, json_type_double) && field_is(schema, "type", "integer")) {
        double number = json_object_get_double(value);
        if (number >= 0 && number <= LARGEST_EXACT_DOUBLE && number == (double)(int64_t)number)
            other = allocated(json_object_new_int64((int64_t)number));
    }
    loose_convert(other ? other : value, schema);
    return other;
}

void loose_convert(json_object *container, json_object *schema)
{
    json_object *other, *items = js_member(schema, "items", json_type_object);
    for (size_t i = 0; items && i < js_length(container); i++)
        if ((other = converted(json_object_array_get_idx(container, i), items)))
            json_object_array_put_idx(container, i, other);

    json_object *properties = js_member(schema, "properties", json_type_object);
    if (!properties || !json_object_is_type(container, json_type_object))
        return;
    struct json_object_iter member;
    json_object_object_foreachC(container, member)
    {
        if ((other = converted(member.val, js_member(properties, member.key, json_type_object))))
            js_set(container, member.key, other);
    }
}
