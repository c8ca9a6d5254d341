#include "core/client/selection.h"

#include "core/base/map.h"
#include "core/client/reply.h"
#include "hostsdb/hostname.h"
#include "hostsdb/hostset.h"

#include <stdlib.h>
#include <string.h>

static bool expand(const struct hostsdb *db, const char *set, struct strlist *names, struct problem *problem)
{
    struct strlist sets = {};
    strlist_add(&sets, set);
    bool valid = hostset_expand(db, &sets, names, problem);
    strlist_free(&sets);
    return valid;
}

/* Returns whether any host is left in it. */
static bool narrow_group(const struct hostsdb *db, json_object *group, struct map *wanted)
{
    struct strlist names = {}, kept = {};
    struct problem ignored;
    expand(db, field_text(group, "hosts"), &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        char *key = host_text_key(names.items[i]);
        if (map_get(wanted, key))
            strlist_add(&kept, names.items[i]);
        free(key);
    }
    bool any = kept.count > 0;
    if (any) {
        char *folded = hostset_fold(&kept);
        js_set_string(group, "hosts", folded);
        js_set_string(group, "first", kept.items[0]);
        js_set_int(group, "count", (int64_t)kept.count);
        free(folded);
    }
    strlist_free(&names);
    strlist_free(&kept);
    return any;
}

bool select_hosts(json_object *reply, const char *set, struct problem *problem)
{
    if (set[0] == '@' || strstr(set, ",@") || strstr(set, "!@"))
        return fail(problem, "here \"host\" takes names and ranges as the result shows them, not groups");
    struct hostsdb *db = allocated(hostsdb_parse("{}", 2, problem));
    struct strlist names = {};
    struct map *wanted = map_new();
    bool valid = expand(db, set, &names, problem);
    for (size_t i = 0; i < names.count; i++) {
        char *key = host_text_key(names.items[i]);
        map_put(wanted, key, names.items[i]);
        free(key);
    }

    json_object *group, *kept = js_array();
    for (size_t i = 0; valid && (group = field_item(reply, "groups", i)); i++)
        if (narrow_group(db, group, wanted))
            js_append(kept, json_object_get(group));
    js_set(reply, "groups", kept);
    map_free(wanted, NULL);
    strlist_free(&names);
    hostsdb_free(db);
    return valid && (js_length(kept) > 0 ||
                     fail(problem, "the job has no host %.200s; leave \"host\" out to see its hosts", set));
}
