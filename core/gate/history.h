/* The tokens of the latest jobs that a gate has started, so that none runs twice. {} is an empty one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HISTORY_SIZE 4096

struct history {
    uint64_t count;
    uint64_t marks[HISTORY_SIZE]; /* digests: a spooled history gives no token away */
};

void history_add(struct history *history, const char *token);
bool history_has(const struct history *history, const char *token);
/* How many of the struct's first bytes are in use. */
size_t history_bytes(const struct history *history);
