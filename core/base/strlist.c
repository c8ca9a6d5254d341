#include "core/base/strlist.h"

#include "core/base/mem.h"

#include <stdlib.h>
#include <string.h>

void strlist_adopt(struct strlist *list, char *text)
{
    if (list->count + 2 > list->cap) {
        list->cap = MAX(list->cap * 2, 4);
        list->items = xreallocarray(list->items, list->cap, sizeof(char *));
    }
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void strlist_add(struct strlist *list, const char *text)
{
    strlist_adopt(list, xstrdup(text));
}

void strlist_add_all(struct strlist *list, char *const *words)
{
    for (; words && *words; words++)
        strlist_add(list, *words);
}

void strlist_free(struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strlist){};
}

bool is_one_of(const char *word, const char *const *words)
{
    for (; *words; words++)
        if (strcmp(word, *words) == 0)
            return true;
    return false;
}
