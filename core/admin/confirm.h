/* Asking the operator before an administrative command changes anything. */
#pragma once

#include "core/base/problem.h"
#include "core/base/secret.h"

/*
 * Shows the plan, a text of lines that are escaped here, on /dev/tty, and waits for the key y. What was typed
 * before [y] appeared does not count. The problem says why not: another key, no answer, or no terminal.
 */
bool confirm(const char *plan, struct problem *problem);

/* Reads one line there, unechoed. NULL with a problem if it is empty, or cancelled by Esc or Ctrl-C. */
struct secret *ask_password(const char *question, struct problem *problem);
