/* Asking the operator before an administrative command changes anything. */
#pragma once

#include "core/base/problem.h"

/*
 * Shows the plan, a text of lines that are escaped here, on /dev/tty, and waits for the key y. What was typed
 * before [y] appeared does not count. The problem says why not: another key, no answer, or no terminal.
 */
bool confirm(const char *plan, struct problem *problem);

struct buf;

/* Appends each line of the text, escaped, between `indent` and a newline. */
void add_escaped_lines(struct buf *out, const char *indent, const char *text);
