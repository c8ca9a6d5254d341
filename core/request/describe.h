/* Requests in words and for the log. The prompt has a renderer of its own. */
#pragma once

#include "core/request/request.h"

/* Appends one line of ASCII, such as `dmesg | tail` or `edit /etc/motd`, cut with "..." past `most` bytes. */
void describe_step(struct buf *out, const struct step *step, size_t most);
/* The same for all the steps, joined by "; ". */
void describe_request(struct buf *out, const struct request *request, size_t most);

/* The steps as JSON, with sizes and digests in place of input and file text. */
json_object *describe_steps_for_audit(const struct request *request);
