/* Relays the operator's SSH agent to one approved command, for as long as it runs. */
#pragma once

#include "core/router/job.h"

/* Whether this console has an agent to forward. */
bool agent_is_available(void);
/* An AGENT_DATA or AGENT_CLOSE frame. */
bool agent_take(struct run *run, const struct frame *frame, struct problem *problem);
void agent_stop(struct run *run);
