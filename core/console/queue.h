/*
 * Fair turns among waiting prompts. Pure. Turns are shared between accounts first, then between the programs
 * of one account, and so on down to connections, so a flood gains nothing by opening more of them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define QUEUE_LIMIT 64 /* behind the prompt on screen */

enum origin_level {
    ORIGIN_ACCOUNT,
    ORIGIN_PROGRAM,
    ORIGIN_SESSION,
    ORIGIN_PROCESS,
    ORIGIN_CONNECTION,
    ORIGIN_LEVELS,
};

struct origin {
    uint64_t ids[ORIGIN_LEVELS];
};

/* Who had the latest turns. Start with {}. */
struct past_turns {
    struct origin latest[QUEUE_LIMIT];
    size_t count;
};

/* `waiting` is in order of arrival, and not empty. Returns whose turn it is, and notes that. */
size_t queue_take_turn(struct past_turns *turns, const struct origin *waiting, size_t count);
/* Returns the newest prompt of whoever has the most. The last in `waiting`, the newcomer, loses a tie. */
size_t queue_pick_surplus(const struct origin *waiting, size_t count);
