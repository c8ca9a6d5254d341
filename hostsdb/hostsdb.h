/* The `hosts` and `groups` of hosts.json. */
#pragma once

#include "core/base/problem.h"
#include "core/base/strlist.h"

struct host_entry {
    const char *name;
    const char *description; /* these four may be NULL */
    const char *os;
    const char *address;
    const char *user;
    int port; /* 0 if none is given */
    bool use_openssh;
};

struct host_group {
    const char *name;
    struct strlist members; /* HOSTS strings */
};

struct hostsdb;

/* `path` is from --config and must exist. NULL means the default file, which may be absent. */
struct hostsdb *hostsdb_load(const char *path, struct problem *problem);
/* The same from text in memory. */
struct hostsdb *hostsdb_parse(const char *text, size_t length, struct problem *problem);
/* Whether the file has changed, come or gone since it was loaded. Costs one stat. */
bool hostsdb_is_stale(const struct hostsdb *db);
void hostsdb_free(struct hostsdb *db);

/* The entry for a name, compared as host_name_key does; failing that, the one for its bare host. Or NULL. */
const struct host_entry *hostsdb_find(const struct hostsdb *db, const char *name);
const struct host_entry *hostsdb_hosts(const struct hostsdb *db, size_t *count);
const struct host_group *hostsdb_groups(const struct hostsdb *db, size_t *count);
/* By its name without the @. Or NULL. */
const struct host_group *hostsdb_find_group(const struct hostsdb *db, const char *name);
