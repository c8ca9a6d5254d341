#include "core/gate/history.h"

#include "core/base/encode.h"

#include <string.h>

static uint64_t mark_of(const char *token)
{
    uint64_t mark = 0;
    sha256_prefix(&mark, sizeof(mark), token, strlen(token));
    return mark;
}

void history_add(struct history *history, const char *token)
{
    history->marks[history->count++ % HISTORY_SIZE] = mark_of(token);
}

bool history_has(const struct history *history, const char *token)
{
    uint64_t mark = mark_of(token);
    for (size_t i = 0; i < MIN(history->count, HISTORY_SIZE); i++)
        if (history->marks[i] == mark)
            return true;
    return false;
}

size_t history_bytes(const struct history *history)
{
    return offsetof(struct history, marks) + (size_t)MIN(history->count, HISTORY_SIZE) * sizeof(uint64_t);
}
