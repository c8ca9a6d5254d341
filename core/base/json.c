#include "core/base/json.h"

#include "core/base/encode.h"
#include "core/base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#define ESCAPE_LENGTH ((size_t)6) /* \uXXXX */

/* The ten bits of an escape in the block of surrogates that starts at `first`, or -1. */
static long surrogate_bits(const char *escape, long first)
{
    char digits[5] = {};
    memcpy(digits, escape + 2, 4);
    if (memcmp(escape, "\\u", 2) != 0 || strspn(digits, "0123456789abcdefABCDEF") != 4)
        return -1;
    long bits = strtol(digits, NULL, 16) - first;
    return bits >= 0 && bits < 0x400 ? bits : -1;
}

/* From inside a string: where the first thing after it is, or `length`. */
static size_t find_next_token(const char *text, size_t length, size_t at)
{
    while (at < length && text[at] != '"')
        at += text[at] == '\\' ? 2 : 1;
    do
        at++;
    while (at < length && (unsigned char)text[at] <= ' ');
    return MIN(at, length);
}

bool js_mend_escapes(struct buf *out, const char *text, size_t length)
{
    size_t copied = 0, next_token = 0;
    for (size_t at = 0; at + ESCAPE_LENGTH <= length; at += 2) {
        const char *escape = memchr(text + at, '\\', length - at - ESCAPE_LENGTH + 1);
        if (!escape)
            break;
        at = (size_t)(escape - text);
        if (escape[1] != 'u')
            continue;
        long high = at + 2 * ESCAPE_LENGTH <= length ? surrogate_bits(escape, 0xD800) : -1;
        long low = high < 0 ? -1 : surrogate_bits(escape + ESCAPE_LENGTH, 0xDC00);
        if (low >= 0) {
            buf_add(out, text + copied, at - copied);
            buf_grew(out, (size_t)u8_uctomb((uint8_t *)buf_reserve(out, 4), 0x10000 + (high << 10 | low), 4));
            copied = at + 2 * ESCAPE_LENGTH;
        } else if (memcmp(escape + 2, "0000", 4) == 0) {
            if (next_token <= at)
                next_token = find_next_token(text, length, at);
            bool in_value = next_token < length && strchr(",]}", text[next_token]);
            if (!in_value) {
                buf_add(out, text + copied, at + 1 - copied);
                copied = at;
            }
        }
    }
    if (out->len > 0)
        buf_add(out, text + copied, length - copied);
    return out->len > 0;
}

static json_object *parse_strictly(const char *text, size_t length, struct problem *problem)
{
    json_tokener *tokener = allocated(json_tokener_new());
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *value = json_tokener_parse_ex(tokener, length > 0 ? text : "", (int)length);
    enum json_tokener_error error = json_tokener_get_error(tokener);
    size_t end = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);

    if (error == json_tokener_continue)
        problem_set(problem, "malformed JSON: it ends before an object is complete");
    else if (error != json_tokener_success)
        problem_set(problem, "malformed JSON at byte %zu: %s", end + 1, json_tokener_error_desc(error));
    else if (end != length)
        problem_set(problem, "malformed JSON at byte %zu: text follows the object", end + 1);
    else if (!json_object_is_type(value, json_type_object))
        problem_set(problem, "malformed JSON: expected an object, in braces");
    else
        return value;
    json_object_put(value);
    return NULL;
}

json_object *js_parse(const char *text, size_t length, struct problem *problem)
{
    if (length > INT_MAX || !text_is_utf8(text, length)) {
        problem_set(problem, "malformed JSON: it is not valid UTF-8");
        return NULL;
    }
    struct buf mended = {};
    bool was_mended = js_mend_escapes(&mended, text, length);
    json_object *value = was_mended ? parse_strictly(mended.data, mended.len, problem) : NULL;
    buf_free(&mended);
    /* Broken text is read again as it came, so that the problem names the sender's byte. */
    if (was_mended && !value)
        json_object_put(parse_strictly(text, length, problem));
    return was_mended ? value : parse_strictly(text, length, problem);
}

const char *js_print(json_object *value, size_t *length)
{
    size_t ignored = 0;
    const int flags = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;
    return allocated((void *)json_object_to_json_string_length(value, flags, length ? length : &ignored));
}

static json_object *any_member(json_object *object, const char *key)
{
    json_object *value = NULL;
    json_object_object_get_ex(object, key, &value);
    return value;
}

json_object *js_member(json_object *object, const char *key, json_type type)
{
    json_object *value = any_member(object, key);
    return json_object_is_type(value, type) ? value : NULL;
}

const char *js_string(json_object *object, const char *key)
{
    return json_object_get_string(js_member(object, key, json_type_string));
}

bool js_bool(json_object *object, const char *key)
{
    return json_object_get_boolean(js_member(object, key, json_type_boolean));
}

int64_t js_int(json_object *object, const char *key)
{
    return json_object_get_int64(js_member(object, key, json_type_int));
}

size_t js_length(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static const char *type_name(json_type type)
{
    static const char *const names[] = {
        [json_type_null] = "null",         [json_type_boolean] = "true or false",
        [json_type_double] = "a fraction", [json_type_int] = "a whole number",
        [json_type_object] = "an object",  [json_type_array] = "an array",
        [json_type_string] = "a string",
    };
    return names[type];
}

bool js_get(json_object *object, const char *key, json_type type, json_object **value,
            struct problem *problem)
{
    json_object *member = any_member(object, key);
    if (!member)
        return true;
    if (!json_object_is_type(member, type))
        return fail(problem, "\"%s\" has the wrong type: it must be %s, not %s", key, type_name(type),
                    type_name(json_object_get_type(member)));
    *value = member;
    return true;
}

bool js_get_bool(json_object *object, const char *key, bool *value, struct problem *problem)
{
    json_object *member = NULL;
    if (!js_get(object, key, json_type_boolean, &member, problem))
        return false;
    if (member)
        *value = json_object_get_boolean(member);
    return true;
}

bool js_get_int(json_object *object, const char *key, int64_t least, int64_t most, int64_t *value,
                struct problem *problem)
{
    json_object *member = NULL;
    if (!js_get(object, key, json_type_int, &member, problem))
        return false;
    if (!member)
        return true;
    int64_t number = json_object_get_int64(member);
    if (number < least || number > most)
        return fail(problem, "\"%s\" must be from %" PRId64 " to %" PRId64, key, least, most);
    *value = number;
    return true;
}

bool js_check_plain(json_object *value, const char *what, size_t most, struct problem *problem)
{
    if (!json_object_is_type(value, json_type_string))
        return fail(problem, "\"%s\" has the wrong type: it must be a string, not %s", what,
                    type_name(json_object_get_type(value)));
    size_t length = (size_t)json_object_get_string_len(value);
    uint32_t hidden = 0;
    if (length > most)
        return fail(problem, "\"%s\" is longer than the limit of %zu bytes", what, most);
    if (text_is_plain(json_object_get_string(value), length, &hidden))
        return true;
    if (hidden == '\n')
        return fail(problem, "\"%s\" holds a newline, a control character; keep it to one line", what);
    return fail(problem, "\"%s\" holds U+%04" PRIX32 ", a control, invisible or broken character; remove it",
                what, hidden);
}

bool js_get_plain(json_object *object, const char *key, size_t most, const char **value,
                  struct problem *problem)
{
    json_object *member = any_member(object, key);
    if (!member)
        return true;
    if (!js_check_plain(member, key, most, problem))
        return false;
    *value = json_object_get_string(member);
    return true;
}

bool js_check_keys(json_object *object, const char *const *known, struct problem *problem)
{
    struct json_object_iter member;
    json_object_object_foreachC(object, member)
    {
        if (is_one_of(member.key, known))
            continue;
        struct buf text = {};
        buf_puts(&text, "unknown field \"");
        text_escape(&text, member.key, strnlen(member.key, 80));
        buf_puts(&text, "\"; the fields here are");
        for (size_t i = 0; known[i]; i++)
            buf_printf(&text, "%s %s", i > 0 ? "," : "", known[i]);
        problem_set(problem, "%s", text.data);
        buf_free(&text);
        return false;
    }
    return true;
}

json_object *js_object(void)
{
    return allocated(json_object_new_object());
}

json_object *js_array(void)
{
    return allocated(json_object_new_array_ext(4));
}

json_object *js_text(const char *text, size_t length)
{
    struct buf valid = {};
    text_repair(&valid, text, length);
    json_object *value = allocated(json_object_new_string_len(valid.data, (int)valid.len));
    buf_free(&valid);
    return value;
}

json_object *js_escaped(const char *text, size_t length, size_t most)
{
    struct buf plain = {};
    text_escape(&plain, text, text_cut(text, length, most + 4));
    json_object *value = js_text(plain.data, text_cut(plain.data, plain.len, most));
    buf_free(&plain);
    return value;
}

json_object *js_set(json_object *object, const char *key, json_object *value)
{
    if (json_object_object_add(object, key, value) != 0)
        allocated(NULL);
    return value;
}

json_object *js_append(json_object *array, json_object *value)
{
    if (json_object_array_add(array, value) != 0)
        allocated(NULL);
    return value;
}

void js_set_string(json_object *object, const char *key, const char *text)
{
    if (text)
        js_set(object, key, js_text(text, strlen(text)));
}

void js_set_int(json_object *object, const char *key, int64_t value)
{
    js_set(object, key, allocated(json_object_new_int64(value)));
}

void js_set_bool(json_object *object, const char *key, bool value)
{
    js_set(object, key, allocated(json_object_new_boolean(value)));
}

void js_set_base64(json_object *object, const char *key, const void *data, size_t length)
{
    struct buf text = {};
    encode_base64(&text, data, length);
    js_set(object, key, allocated(json_object_new_string_len(text.data, (int)text.len)));
    buf_free(&text);
}

json_object *js_strings(char *const *items, size_t count)
{
    json_object *array = js_array();
    for (size_t i = 0; i < count; i++)
        js_append(array, js_text(items[i], strlen(items[i])));
    return array;
}

json_object *js_words(const char *line)
{
    json_object *array = js_array();
    for (size_t length = 0; *(line += strspn(line, " \t\n")); line += length) {
        length = strcspn(line, " \t\n");
        js_append(array, js_text(line, length));
    }
    return array;
}
