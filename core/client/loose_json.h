/* JSON from people and models, which may be an array, or hold values inside strings. */
#pragma once

#include "core/base/json.h"

/* As js_parse, but for any value except null. */
json_object *loose_parse(const char *text, size_t length, struct problem *problem);

/*
 * Turns "true", "false", digits and JSON in strings into the types that the JSON schema names, all the way
 * down. Anything else that does not fit is left for the validator to refuse.
 */
void loose_convert(json_object *container, json_object *schema);
