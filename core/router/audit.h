/* The audit log: one JSON object a line, chained by hash. docs/audit.md has the format. */
#pragma once

#include "core/base/json.h"

#include <event2/event.h>

struct audit;

struct audit *audit_open(struct event_base *base, struct problem *problem);
/* Takes over `fields`, and adds the time, `event` and the chain. On failure the log is as it was. */
bool audit_write(struct audit *audit, const char *event, json_object *fields, struct problem *problem);
/* Accepts NULL. */
void audit_close(struct audit *audit);
