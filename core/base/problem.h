/* Why something failed, in words for the user: the cause, then the next step. */
#pragma once

#include "core/base/mem.h"

struct problem {
    char text[1024]; /* valid UTF-8, but it may quote input: escape it for a terminal */
};

/* Words the problem and returns false, for `return fail(...)`. The arguments may include problem->text. */
#define fail(problem, ...) (problem_set((problem), __VA_ARGS__), false)

void problem_set(struct problem *problem, const char *format, ...) PRINTF_LIKE(2, 3);
