/* A growing list of owned strings, followed by NULL so that it can serve as an argv. {} is an empty one. */
#pragma once

#include <stddef.h>

struct strlist {
    char **items; /* NULL while empty */
    size_t count;
    size_t cap;
};

void strlist_add(struct strlist *list, const char *text);
/* `words` ends with NULL, or is NULL. */
void strlist_add_all(struct strlist *list, char *const *words);
/* As strlist_add, but the list takes over the allocation. */
void strlist_adopt(struct strlist *list, char *text);
void strlist_free(struct strlist *list);

/* Whether `word` is in `words`, which ends with NULL. */
bool is_one_of(const char *word, const char *const *words);
