/* The forms of a job's reply, as docs/protocol.md has them. */
#pragma once

#include "core/router/job.h"

/* `fold` is the most output in a folded reply, or 0 for a plain one. A `streamed` reply has no output. */
void reply_draft(struct draft *draft, const struct job *job, const char *id, size_t fold, bool streamed);
