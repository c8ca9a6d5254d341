/* What there is and how it stands: known hosts and groups, links, grants and jobs. */
#pragma once

#include "core/base/json.h"

/* Shaped as the reply to the action `hosts`, but from this account's own files. Empty if they are broken. */
json_object *overview_local_hosts(void) NEVER_NULL;
/* Appends the groups, the hosts folded into ranges and their descriptions, in at most `most` bytes. */
void overview_hosts(struct buf *out, json_object *reply, size_t most);
/* Appends the reply to the action `status`. */
void overview_status(struct buf *out, json_object *reply);
