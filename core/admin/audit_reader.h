/* Reads the audit log's files in order, as one run of lines, while consoles go on writing and rotating it. */
#pragma once

#include "core/base/auditlog.h"

struct audit_place {
    const char *path; /* lives as long as the reader */
    uint64_t number;  /* of the line in that file, from 1 */
};

enum audit_entry_kind {
    AUDIT_LINE,
    AUDIT_FOREIGN, /* not in the form of an audit line */
    AUDIT_TORN,    /* the end of the last file, with no newline */
};

struct audit_entry {
    enum audit_entry_kind kind;
    struct audit_place place;
    struct audit_line line; /* for AUDIT_LINE; valid until the next call */
};

struct audit_reader;

/* With no `paths`, reads this account's log and its rotated files. */
struct audit_reader *audit_reader_open(const struct strlist *paths, struct problem *problem);
/* False at the end, and once reading has failed. */
bool audit_reader_next(struct audit_reader *reader, struct audit_entry *entry);
void audit_reader_rewind(struct audit_reader *reader);
/* Why reading failed, or NULL. */
const char *audit_reader_failure(const struct audit_reader *reader);
void audit_reader_close(struct audit_reader *reader);
