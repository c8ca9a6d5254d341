/* Takes a flow to a host: waits for a turn, checks known_hosts, then connects with libssh or OpenSSH. */
#pragma once

#include "transport/flow.h"
#include "transport/link.h"

struct remote;

struct remote *remote_start(struct transport *transport, struct route *route, const char *command,
                            struct flow *flow);
/* Ends the deadline and the turn, once the flow has opened. */
void remote_opened(struct remote *remote);
void remote_flush(struct remote *remote);
/* For a flow that ended without opening. True if it goes on, with a new attempt. */
bool remote_try_again(struct remote *remote);
/* Otherwise: says how it failed, and words the flow's `errors`. */
enum outcome remote_explain(struct remote *remote);
/* Accepts NULL. */
void remote_free(struct remote *remote);
