/* Lines of the audit log, written so that nothing in them can act on a terminal. */
#pragma once

#include "core/base/auditlog.h"

/* A headline, then indented lines for steps, programs and results. No field is left out but the chain's. */
void audit_show_text(struct buf *out, const struct audit_line *line);
/* The line itself, with any hidden character as a JSON escape. */
void audit_show_json(struct buf *out, const struct audit_line *line);
