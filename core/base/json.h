/* Checked access to json-c, whose own getters convert between types without a word. */
#pragma once

#include "core/base/buf.h"
#include "core/base/problem.h"

#include <json-c/json.h>
#include <stdint.h>

/* Parses one whole JSON object, strictly; NULL with a problem otherwise. The caller bounds `length`. */
json_object *js_parse(const char *text, size_t length, struct problem *problem);

/*
 * json-c 0.16 reads some escaped surrogate pairs as U+FFFD, and ends a key at an escaped NUL. So it must get
 * the former as UTF-8 and the latter as six characters; js_parse sees to that. Puts the text in that form
 * into the empty `out`, or returns false if it has neither.
 */
bool js_mend_escapes(struct buf *out, const char *text, size_t length);

/* One line of JSON, owned by the object. `length` may be NULL. */
const char *js_print(json_object *value, size_t *length);

/* The member if it has that type, else NULL. `object` may be anything, or NULL. */
json_object *js_member(json_object *object, const char *key, json_type type);

/* For trusted trees: the member, or NULL, false or 0 if it is absent or of another type. */
const char *js_string(json_object *object, const char *key);
bool js_bool(json_object *object, const char *key);
int64_t js_int(json_object *object, const char *key);
/* 0 for anything but an array. */
size_t js_length(json_object *array);

/*
 * For untrusted trees. An absent or null member leaves *value alone and succeeds; one of the wrong type or
 * outside its range fails with a problem that names it. Results are owned by the tree.
 */
bool js_get(json_object *object, const char *key, json_type type, json_object **value,
            struct problem *problem);
bool js_get_bool(json_object *object, const char *key, bool *value, struct problem *problem);
bool js_get_int(json_object *object, const char *key, int64_t least, int64_t most, int64_t *value,
                struct problem *problem);
/* A string of at most `most` bytes that passes text_is_plain. */
bool js_get_plain(json_object *object, const char *key, size_t most, const char **value,
                  struct problem *problem);
/* The same check on a value that is not a member; `what` names it in the problem. */
bool js_check_plain(json_object *value, const char *what, size_t most, struct problem *problem);
/* Fails on the first key that is not in `known`, which ends with NULL. */
bool js_check_keys(json_object *object, const char *const *known, struct problem *problem);

/* Building. js_set takes over `value` and returns it. A NULL text leaves the key out; others are repaired. */
json_object *js_object(void) NEVER_NULL;
json_object *js_array(void) NEVER_NULL;
json_object *js_text(const char *text, size_t length) NEVER_NULL;
/* A string that passes js_check_plain: escaped, and cut to `most` bytes. */
json_object *js_escaped(const char *text, size_t length, size_t most) NEVER_NULL;
json_object *js_set(json_object *object, const char *key, json_object *value);
json_object *js_append(json_object *array, json_object *value);
void js_set_string(json_object *object, const char *key, const char *text);
void js_set_int(json_object *object, const char *key, int64_t value);
void js_set_bool(json_object *object, const char *key, bool value);
void js_set_base64(json_object *object, const char *key, const void *data, size_t length);
json_object *js_strings(char *const *items, size_t count) NEVER_NULL;
/* The words of a line, split at white space alone. */
json_object *js_words(const char *line) NEVER_NULL;
