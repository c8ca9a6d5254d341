#include "hostsdb/grouping.h"

#include "core/base/map.h"
#include "hostsdb/hostset.h"

#include <stdlib.h>

void grouping_add(struct grouping *grouping, const char *value, const char *name)
{
    if (!grouping->names_by_value)
        grouping->names_by_value = map_new();
    struct strlist *names = map_get(grouping->names_by_value, value);
    if (!names) {
        names = xcalloc(1, sizeof(*names));
        map_put(grouping->names_by_value, value, names);
    }
    strlist_add(names, name);
}

static void fold_group(const char *value, void *names_pointer, void *grouping_pointer)
{
    struct strlist *names = names_pointer;
    struct grouping *grouping = grouping_pointer;
    grouping->items[grouping->count++] = (struct alike){xstrdup(value), hostset_fold(names), names->count};
    strlist_free(names);
}

void grouping_fold(struct grouping *grouping)
{
    if (!grouping->names_by_value)
        return;
    grouping->items = xcalloc(map_count(grouping->names_by_value), sizeof(*grouping->items));
    map_each(grouping->names_by_value, fold_group, grouping);
    map_free(grouping->names_by_value, free);
    grouping->names_by_value = NULL;
}

void grouping_free(struct grouping *grouping)
{
    for (size_t i = 0; i < grouping->count; i++) {
        free(grouping->items[i].value);
        free(grouping->items[i].hosts);
    }
    free(grouping->items);
}
