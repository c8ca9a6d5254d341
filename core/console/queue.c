#include "core/console/queue.h"

#include <string.h>

/* How many levels, from the top, the two have in common. */
static size_t shared_levels(const struct origin *one, const struct origin *other)
{
    size_t level = 0;
    while (level < ORIGIN_LEVELS && one->ids[level] == other->ids[level])
        level++;
    return level;
}

/* A figure for each level; the higher level decides. */
struct score {
    size_t at[ORIGIN_LEVELS];
};

static int compare(const struct score *one, const struct score *other)
{
    for (size_t level = 0; level < ORIGIN_LEVELS; level++)
        if (one->at[level] != other->at[level])
            return one->at[level] < other->at[level] ? -1 : 1;
    return 0;
}

static struct score last_turn(const struct past_turns *turns, const struct origin *origin)
{
    struct score score = {};
    for (size_t i = 0; i < turns->count; i++)
        for (size_t level = shared_levels(origin, &turns->latest[i]); level-- > 0;)
            score.at[level] = i + 1;
    return score;
}

size_t queue_take_turn(struct past_turns *turns, const struct origin *waiting, size_t count)
{
    size_t chosen = 0;
    struct score longest_ago = last_turn(turns, &waiting[0]);
    for (size_t i = 1; i < count; i++) {
        struct score score = last_turn(turns, &waiting[i]);
        if (compare(&score, &longest_ago) < 0) {
            chosen = i;
            longest_ago = score;
        }
    }
    if (turns->count == QUEUE_LIMIT)
        memmove(turns->latest, turns->latest + 1, --turns->count * sizeof(*turns->latest));
    turns->latest[turns->count++] = waiting[chosen];
    return chosen;
}

size_t queue_pick_surplus(const struct origin *waiting, size_t count)
{
    size_t chosen = 0;
    struct score most = {};
    for (size_t i = 0; i < count; i++) {
        struct score share = {};
        for (size_t other = 0; other < count; other++)
            for (size_t level = shared_levels(&waiting[i], &waiting[other]); level-- > 0;)
                share.at[level]++;
        if (compare(&share, &most) >= 0) {
            chosen = i;
            most = share;
        }
    }
    return chosen;
}
