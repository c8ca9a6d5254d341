/* Putting the static gate on a host, atomically and verified. */
#pragma once

#include "transport/route.h"

struct install;

/* Called once, from the loop. `message` is the gate's path with OUTCOME_OK, and else says why not. */
typedef void install_done(void *arg, enum outcome outcome, const char *message);

/* Installs under the login user's home, over a link of its own, within a deadline. */
struct install *install_gate(struct transport *transport, struct route *route, install_done *done, void *arg);
/* Only before `done` was called. */
void install_cancel(struct install *install);
