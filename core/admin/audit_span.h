/*
 * Finds values in a line of the audit log without building a tree, which would take json-c several seconds
 * for a million lines. It reads JSON without blanks, as the log has it. Other text gives wrong or absent
 * values, and is never read past its end.
 */
#pragma once

#include "core/base/auditlog.h"

/* The text of one JSON value. An absent one has length 0. */
struct span {
    const char *data;
    size_t len;
};

/* The object that holds a line's own fields. */
struct span span_of_fields(const struct audit_line *line);
struct span span_member(struct span object, const char *key);
/* Steps through an array's items, or an object's keys and values in turn. Start with an absent *item. */
bool span_next(struct span container, struct span *item);
/* Whether it is this JSON text, or a string of it. */
bool span_is(struct span value, const char *text);
/* Appends a string's bytes, or any other value's JSON. */
void span_decode(struct buf *out, struct span value);
