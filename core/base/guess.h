/* The name that a mistyped word probably meant. Start with {.typed = WORD}, and consider each name. */
#pragma once

#include <stddef.h>

struct guess {
    const char *typed;
    const char *best; /* NULL while no name is close */
    size_t slips;
};

void guess_consider(struct guess *guess, const char *name);
