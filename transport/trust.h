/* C11 before any connection: whether the host, and every jump host on the way, is in known_hosts. */
#pragma once

#include "transport/hop.h"
#include "transport/known_hosts.h"
#include "transport/shared.h"

struct trust;

/*
 * Called once, from the loop, and `trust` is gone after it. `known` is the host's, for the callee to take
 * over, or NULL.
 */
typedef void trust_checked(void *arg, struct known_host *known, const char *refusal);

struct trust *trust_check(struct transport *transport, struct route *route, trust_checked *checked,
                          void *arg);
/* Only before `checked` was called. Accepts NULL. */
void trust_cancel(struct trust *trust);
