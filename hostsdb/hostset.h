/* HOSTS strings: names, ranges (web[01-20,25]), groups (@web, @all) and exclusions (!web07). */
#pragma once

#include "hostsdb/hostsdb.h"

#define HOSTSET_LIMIT 4096

/*
 * Fills `names` with the valid, distinct names of the set that all the `texts` make together, as first
 * spelled and in that order. An empty set is refused.
 */
bool hostset_expand(const struct hostsdb *db, const struct strlist *texts, struct strlist *names,
                    struct problem *problem);

/* Adds every host that hosts.json names. Unlike a set, they may be none, or more than HOSTSET_LIMIT. */
bool hostset_known(const struct hostsdb *db, struct strlist *names, struct problem *problem);

/* A new HOSTS string that expands to exactly these valid names. */
char *hostset_fold(const struct strlist *names) NEVER_NULL;
