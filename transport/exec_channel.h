/* Carries a flow over the one channel of a libssh session that has logged in. */
#pragma once

#include "transport/flow.h"
#include "transport/session.h"
#include "transport/shared.h"

struct exec_channel;

/* Takes over the session. `command` must live until the flow opens. */
struct exec_channel *exec_channel_start(struct transport *transport, struct session *session,
                                        const char *command, struct flow *flow);
void exec_channel_flush(struct exec_channel *channel);
/* Accepts NULL. */
void exec_channel_free(struct exec_channel *channel);
