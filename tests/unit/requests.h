/* Requests for unit tests, written as JSON with ' for ". */
#pragma once

#include "core/request/request.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

/* Members get braces and a time, unless they start with a brace. */
static inline json_object *json_of(const char *members)
{
    char *text =
        members[0] == '{' ? xstrdup(members) : xasprintf("{'time':'2027-01-04T22:53:02Z',%s}", members);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct problem problem;
    json_object *json = js_parse(text, strlen(text), &problem);
    if (!json)
        errx(EXIT_FAILURE, "%s: %s", text, problem.text);
    free(text);
    return json;
}

static inline struct request *validate(const char *members, struct problem *problem)
{
    json_object *json = json_of(members);
    struct request *request = request_validate(json, problem);
    json_object_put(json);
    return request;
}

static inline struct request *accepted(const char *members)
{
    struct problem problem;
    struct request *request = validate(members, &problem);
    if (!request)
        errx(EXIT_FAILURE, "%s: %s", members, problem.text);
    return request;
}
