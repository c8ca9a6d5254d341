#include "core/base/map.h"

#include "core/base/mem.h"

#include <json-c/linkhash.h>
#include <stdlib.h>

struct map {
    struct lh_table *table;
};

static void free_key(struct lh_entry *entry)
{
    free(lh_entry_k(entry));
}

struct map *map_new(void)
{
    struct map *map = xcalloc(1, sizeof(*map));
    map->table = allocated(lh_kchar_table_new(16, free_key));
    return map;
}

void *map_get(struct map *map, const char *key)
{
    void *value = NULL;
    lh_table_lookup_ex(map->table, key, &value);
    return value;
}

void map_put(struct map *map, const char *key, void *value)
{
    map_remove(map, key);
    if (lh_table_insert(map->table, xstrdup(key), value) != 0)
        allocated(NULL);
}

void map_remove(struct map *map, const char *key)
{
    lh_table_delete(map->table, key);
}

size_t map_count(struct map *map)
{
    return (size_t)lh_table_length(map->table);
}

void map_each(struct map *map, void (*visit)(const char *key, void *value, void *arg), void *arg)
{
    struct lh_entry *next = NULL;
    for (struct lh_entry *entry = map->table->head; entry; entry = next) {
        next = entry->next;
        visit(lh_entry_k(entry), lh_entry_v(entry), arg);
    }
}

void map_free(struct map *map, void (*free_value)(void *value))
{
    if (!map)
        return;
    for (struct lh_entry *entry = map->table->head; entry && free_value; entry = entry->next)
        free_value(lh_entry_v(entry));
    lh_table_free(map->table);
    free(map);
}
