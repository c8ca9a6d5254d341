/* From strings to pointers, on json-c's seeded hash table. Keys are copied; values are the caller's. */
#pragma once

#include <stddef.h>

struct map;

struct map *map_new(void);
void *map_get(struct map *map, const char *key);
/* Replaces any value under the key. */
void map_put(struct map *map, const char *key, void *value);
void map_remove(struct map *map, const char *key);
size_t map_count(struct map *map);
/* Visits in order of insertion. `visit` may remove the entry that it is given, and no other. */
void map_each(struct map *map, void (*visit)(const char *key, void *value, void *arg), void *arg);
/* `free_value` may be NULL, and so may `map`. */
void map_free(struct map *map, void (*free_value)(void *value));
