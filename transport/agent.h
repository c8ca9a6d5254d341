/*
 * Stands between libssh and the SSH agent for one login. libssh would offer every key that the agent holds,
 * and wait for it without limit; here the list follows ssh_config, and hanging up frees the waiting thread.
 */
#pragma once

#include "transport/identities.h"

#include <event2/event.h>

struct agent;

/* NULL if no agent answers. `identities` must outlive it. The caller owns *fd, which is for libssh. */
struct agent *agent_open(struct event_base *base, const struct settings *settings,
                         const struct identities *identities, int *fd);
size_t agent_keys_offered(const struct agent *agent);
/* The agent's list of keys; empty until it has answered. */
const struct buf *agent_listing(const struct agent *agent);
/* Whether the agent owes an answer. */
bool agent_is_busy(const struct agent *agent);
/* Accepts NULL. */
void agent_free(struct agent *agent);
