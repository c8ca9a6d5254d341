/* The hosts of a request prompt, sorted into groups that are alike, and folded. */
#pragma once

#include "core/console/console.h"
#include "hostsdb/grouping.h"

struct program_facts {
    struct grouping paths; /* "" where it is looked up when its step starts; `hosts` only if they differ */
    char *writable_on;
    char *through_env_on;
};

/* Each string is a folded set of hosts, or NULL if there are none. Groupings start with their largest. */
struct targets {
    size_t count; /* of those that take part */
    char *hosts;
    char *first;      /* where the key c or a rollout starts */
    bool first_leads; /* `hosts` reads as starting with it */
    bool first_has_root_login;
    bool all_have_root_login;
    char *local;
    char *really_this_machine;
    char *root_login;
    char *pkexec;
    char *grantable;
    char *off_allowlist;
    struct grouping left_out;
    struct grouping same_as;
    struct grouping users;
    struct program_facts *programs;
    size_t program_count;
};

void targets_gather(struct targets *targets, const struct request_prompt *prompt);
void targets_free(struct targets *targets);
