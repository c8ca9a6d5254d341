#include "core/gate/history.h"

#include "core/base/encode.h"

#include <string.h>

static uint64_t mark_of(const char *token)
{
    struct sha256_ctx context;
    uint64_t mark = 0;
    sha256_init(&context);
    sha256_update(&context, strlen(token), (const uint8_t *)token);
    sha256_digest(&context, sizeof(mark), (uint8_t *)&mark);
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
