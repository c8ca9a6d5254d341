#include "core/base/guess.h"

#include "core/base/mem.h"

#include <string.h>

#define LONGEST_NAME 32
#define MOST_SLIPS 2

/* Levenshtein's distance. */
static size_t slips_between(const char *typed, const char *name)
{
    size_t row[LONGEST_NAME + 1], length = strnlen(name, LONGEST_NAME);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*typed != name[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void guess_consider(struct guess *guess, const char *name)
{
    size_t length = strlen(guess->typed);
    size_t slips = strncmp(name, guess->typed, length) == 0 ? 0 : slips_between(guess->typed, name);
    if (slips <= MOST_SLIPS && slips < length && (!guess->best || slips < guess->slips)) {
        guess->best = name;
        guess->slips = slips;
    }
}
