/* What the error output of OpenSSH's client, or of a proxy, means. */
#pragma once

#include "core/base/buf.h"
#include "core/request/outcome.h"

#define GREETING_FUNCTION "kex_exchange_identification" /* ssh names it in what it says from there */

/* Whether an ssh that ended with this error output met nothing worse than a server that hung up unheard. */
bool openssh_was_shed(const char *errors);
/* Appends the last lines of error output, as one. */
void openssh_last_words(struct buf *out, const char *errors);
/* Appends the cause and the mend for a client or proxy that gave up with this error output. */
enum outcome openssh_explain(struct buf *out, const char *errors);
