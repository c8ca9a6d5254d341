/* What the audit log's writer and readers share: its lines and its files. docs/audit.md has the format. */
#pragma once

#include "core/base/encode.h"
#include "core/base/json.h"
#include "core/base/strlist.h"

#define AUDIT_NAME "audit.jsonl"
#define AUDIT_LINE_LIMIT (64 * MIB) /* with its newline */
#define AUDIT_HASH_DIGITS (SHA256_HEX_SIZE - 1)

/* The end of a chain. Before the first line, `seq` is 0 and `hash` is all zeros. */
struct audit_head {
    uint64_t seq;
    char hash[SHA256_HEX_SIZE];
};
struct audit_head audit_head_empty(void);

/* The fixed parts of a line. They point into its text, and no NUL ends them. */
struct audit_line {
    const char *text;
    size_t length; /* without the newline */
    uint64_t seq;
    const char *time;
    size_t time_length;
    const char *event;
    size_t event_length;
    const char *prev; /* AUDIT_HASH_DIGITS each */
    const char *hash;
};

/* Appends the line that follows `head`, with its newline, and returns the head that it makes. */
struct audit_head audit_line_print(struct buf *out, const struct audit_head *head, const char *event,
                                   json_object *fields);
/* Finds the fixed parts without parsing the JSON between them. False if they are not there. */
bool audit_line_split(const char *text, size_t length, struct audit_line *line);
bool audit_line_is(const struct audit_line *line, const char *event);
/* Whether the line's hash is that of its text. */
bool audit_line_is_intact(const struct audit_line *line);
struct audit_head audit_line_head(const struct audit_line *line);

/* The path that a full log is renamed to, after its last line. */
char *audit_archive_path(const char *folder, uint64_t last_seq) NEVER_NULL;
/* Adds the paths of the rotated files, oldest first. Returns false with errno set. */
bool audit_list_archives(const char *folder, struct strlist *paths);
