/* Folding a job's hosts: names into ranges, and equal results into groups. */
#pragma once

#include "core/router/job.h"

/* The names of the runs that `wanted` picks, folded; NULL if there are none. `count` may be NULL. */
char *fold_hosts(const struct job *job, bool (*wanted)(const struct run *run), size_t *count);

struct group {
    const struct run *first; /* its result stands for all */
    struct strlist names;
};

typedef int run_order(const struct run *one, const struct run *other);
/* By how they ended, and by that and their output. */
run_order compare_endings;
run_order compare_results;

/* Groups the runs whose results `compare` finds equal: failures first, then in the order of the hosts. */
struct group *fold_groups(const struct job *job, run_order *compare, size_t *count);
char *group_hosts(const struct group *group) NEVER_NULL;
void groups_free(struct group *groups, size_t count);
