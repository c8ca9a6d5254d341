/* Hosts sorted by something that they have in common, with each group folded. */
#pragma once

#include "core/base/mem.h"

struct alike {
    char *value; /* what its hosts have in common */
    char *hosts; /* folded */
    size_t count;
};

/* Start with {}. Groups are in the order of their first hosts. */
struct grouping {
    struct alike *items; /* these two are set by grouping_fold */
    size_t count;
    struct map *names_by_value;
};

void grouping_add(struct grouping *grouping, const char *value, const char *name);
/* Once, after the last host. */
void grouping_fold(struct grouping *grouping);
/* Only after grouping_fold, unless nothing was added. */
void grouping_free(struct grouping *grouping);
