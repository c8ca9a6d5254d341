/* Folding names into ranges: one pass for each number in them, from the right. */
#include "hostsdb/hostset.h"

#include "core/base/buf.h"
#include "core/base/map.h"
#include "hostsdb/range.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Stands for every name made of `head`, one of `numbers` and `tail`. Only `head` may still be folded. */
struct pattern {
    char *head;
    struct strlist numbers;
    char *tail;
};

struct patterns {
    struct pattern *items;
    size_t count;
};

static int compare_numbers(const void *one, const void *other)
{
    const char *left = *(char *const *)one;
    const char *right = *(char *const *)other;
    return strlen(left) != strlen(right) ? (int)strlen(left) - (int)strlen(right) : strcmp(left, right);
}

/* The index that ends the range which starts at `first`, as range_expand would spell its members. */
static size_t end_of_span(const struct strlist *numbers, size_t first)
{
    int width = (int)strlen(numbers->items[first]);
    size_t last = first;
    for (; last + 1 < numbers->count; last++) {
        char next[RANGE_DIGITS + 3];
        snprintf(next, sizeof(next), "%0*llu", width, strtoull(numbers->items[last], NULL, 10) + 1);
        if (strcmp(next, numbers->items[last + 1]) != 0)
            break;
    }
    return last;
}

static void move_numbers_to_tail(struct pattern *pattern)
{
    struct strlist *numbers = &pattern->numbers;
    struct buf text = {};
    qsort(numbers->items, numbers->count, sizeof(char *), compare_numbers);
    for (size_t first = 0, last = 0; first < numbers->count; first = last + 1) {
        last = end_of_span(numbers, first);
        buf_printf(&text, "%s%s", first > 0 ? "," : numbers->count > 1 ? "[" : "", numbers->items[first]);
        if (last > first)
            buf_printf(&text, "-%s", numbers->items[last]);
    }
    buf_printf(&text, "%s%s", numbers->count > 1 ? "]" : "", pattern->tail);
    free(pattern->tail);
    pattern->tail = buf_take(&text);
    strlist_free(numbers);
}

/* Cuts the last number off the head, and moves what follows it to the tail. NULL if there is none. */
static char *take_last_number(struct pattern *pattern)
{
    char *head = pattern->head;
    size_t start = strlen(head);
    size_t end = 0;
    do {
        for (end = start; end > 0 && !isdigit((unsigned char)head[end - 1]);)
            end--;
        for (start = end; start > 0 && isdigit((unsigned char)head[start - 1]);)
            start--;
    } while (end - start > RANGE_DIGITS);
    if (start == end)
        return NULL;
    char *number = xstrndup(head + start, end - start);
    char *tail = xasprintf("%s%s", head + end, pattern->tail);
    free(pattern->tail);
    pattern->tail = tail;
    head[start] = '\0';
    return number;
}

/* Merges patterns that differ only in the last number of their heads. False once no head has a number. */
static bool fold_once(struct patterns *patterns)
{
    struct map *by_shape = map_new();
    size_t kept = 0;
    for (size_t i = 0; i < patterns->count; i++) {
        struct pattern pattern = patterns->items[i];
        char *number = take_last_number(&pattern);
        if (!number) {
            patterns->items[kept++] = pattern;
            continue;
        }
        char *shape = xasprintf("%s*%s", pattern.head, pattern.tail);
        struct pattern *same = map_get(by_shape, shape);
        if (same) {
            free(pattern.head);
            free(pattern.tail);
        } else {
            same = &patterns->items[kept++];
            *same = pattern;
            map_put(by_shape, shape, same);
        }
        strlist_adopt(&same->numbers, number);
        free(shape);
    }
    patterns->count = kept;
    for (size_t i = 0; i < kept; i++)
        if (patterns->items[i].numbers.count > 0)
            move_numbers_to_tail(&patterns->items[i]);
    bool found = map_count(by_shape) > 0;
    map_free(by_shape, NULL);
    return found;
}

char *hostset_fold(const struct strlist *names)
{
    struct patterns patterns = {xcalloc(names->count + 1, sizeof(struct pattern)), 0};
    struct map *seen = map_new();
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        /* Ranges inside an IPv6 address would be hard to read. */
        bool whole = strchr(name, ':') != strrchr(name, ':');
        if (!map_get(seen, name))
            patterns.items[patterns.count++] =
                (struct pattern){.head = xstrdup(whole ? "" : name), .tail = xstrdup(whole ? name : "")};
        map_put(seen, name, seen);
    }
    map_free(seen, NULL);
    while (fold_once(&patterns))
        continue;

    struct buf text = {};
    for (size_t i = 0; i < patterns.count; i++) {
        buf_printf(&text, "%s%s%s", i > 0 ? "," : "", patterns.items[i].head, patterns.items[i].tail);
        free(patterns.items[i].head);
        free(patterns.items[i].tail);
    }
    free(patterns.items);
    return buf_take(&text);
}
