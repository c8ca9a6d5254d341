/* The audit log's file, which several consoles may share: locking, recovery, rotation and appending. */
#pragma once

#include "core/base/auditlog.h"

#define AUDIT_ROTATE_SIZE (64 * MIB)
#define AUDIT_MOST_UNSYNCED 3

struct audit_file;

/* Takes over `folder`. Nothing is opened before the first audit_file_append. */
struct audit_file *audit_file_new(char *folder) NEVER_NULL;
/* With a NULL `event`, only makes the log ready for a line. */
bool audit_file_append(struct audit_file *file, const char *event, json_object *fields,
                       struct problem *problem);
const struct audit_head *audit_file_head(const struct audit_file *file);
/* New descriptors, or -1, for the caller to sync and close. That makes every line so far durable. */
void audit_file_take_unsynced(struct audit_file *file, int fds[AUDIT_MOST_UNSYNCED]);
void audit_file_free(struct audit_file *file);
