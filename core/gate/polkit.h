/* polkit's own text agent, on a terminal that only the gate has, so that pkexec's command gets none. */
#pragma once

#include "core/gate/login.h"
#include "core/gate/runtime.h"

struct polkit_agent;

struct polkit_agent *polkit_agent_start(struct runtime *runtime, struct problem *problem);
/* Accepts NULL. */
void polkit_agent_stop(struct polkit_agent *agent);

/* Whether it has registered with polkit, or given up. */
bool polkit_agent_is_ready(const struct polkit_agent *agent);
/* Passes on the question that it now waits at, if there is a new one. */
void polkit_agent_relay(struct polkit_agent *agent, struct login *login);
