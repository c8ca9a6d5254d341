/*
 * C11 inside a ProxyCommand, whose scripts and jumps start an ssh that no option of ours reaches. They find
 * this program first on PATH under the name `ssh`, and it runs the real one with the options in front.
 */
#pragma once

#include "transport/hop.h"

#define GUARD_REAL_SSH "FLEETGATE_SSH" /* a variable; without it, the next ssh on PATH */

/* If the way to this hop starts with a ProxyCommand, appends the words that put the guard on PATH. */
bool guard_proxy_command(const struct hop *hop, struct strlist *argv, struct problem *problem);
/* For main. Returns only if this program was not called as the guard. */
void guard_take_over(char *const *argv);
