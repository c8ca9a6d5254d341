/* Names with numeric ranges in brackets, such as rack[1-2]node[01-20,25]. */
#pragma once

#include "core/base/problem.h"
#include "core/base/strlist.h"

#define RANGE_DIGITS 18 /* the most that one number may have */

/* Fills an empty list with what the pattern stands for, unless that is more than `most` texts. */
bool range_expand(const char *pattern, size_t most, struct strlist *texts, struct problem *problem);
