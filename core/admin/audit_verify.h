/* Checks the audit log's chain. */
#pragma once

#include "core/admin/audit_reader.h"

/* Reads "SEQ:HASH", as syslog has it. */
bool audit_head_parse(const char *text, struct audit_head *head, struct problem *problem);

/* Words the finding in `report`. `known` is a head that the log must hold, or NULL. False if it is broken. */
bool audit_verify(struct audit_reader *reader, const struct audit_head *known, struct buf *report);
