/* Chooses lines of the audit log. Host, outcome and id choose whole requests; time chooses lines. */
#pragma once

#include "core/admin/audit_reader.h"

/* Each may be NULL. */
struct audit_criteria {
    const char *hosts;
    const char *config; /* the hosts.json for groups in `hosts` */
    const char *outcomes;
    const char *id;
    const char *since;
    const char *until;
};

struct audit_filter;

struct audit_filter *audit_filter_new(const struct audit_criteria *criteria, struct problem *problem);
/* Finds the requests that match, since an outcome is known only at their last line. Rewinds the reader. */
void audit_filter_prepare(struct audit_filter *filter, struct audit_reader *reader);
bool audit_filter_admits(struct audit_filter *filter, const struct audit_line *line);
void audit_filter_free(struct audit_filter *filter);
