/* Where a name leads: to this machine (C9), or to an SSH endpoint. */
#pragma once

#include "core/request/outcome.h"
#include "hostsdb/hostsdb.h"
#include "transport/transport.h"

struct route;
struct route_lookup;

/*
 * Called once, from the loop and never from within route_find. The callee owns `route`. If that is NULL,
 * `why` is OUTCOME_INVALID for an ambiguous or malformed name or OUTCOME_UNREACHABLE, and `message` says
 * more.
 */
typedef void route_found(void *arg, struct route *route, enum outcome why, const char *message);

/* Has a deadline of its own. `entry` may be NULL, and is not used after the call. */
struct route_lookup *route_find(struct transport *transport, const char *name, const struct host_entry *entry,
                                route_found *found, void *arg);
/* Only before `found` was called. */
void route_lookup_cancel(struct route_lookup *lookup);

bool route_is_local(const struct route *route);
/* Equal for two routes only if they have the same user, address, port and proxy, or are both local. */
const char *route_endpoint(const struct route *route);
/* Equal if they also check the host key, encrypt and log in alike. Only then may they share a link (C11). */
const char *route_link_key(const struct route *route);
/* The agent's socket that ssh would forward to this host, or NULL. */
const char *route_forwarded_agent(const struct route *route);
/* Links hold references of their own, so a route may be freed while they live. Accepts NULL. */
void route_free(struct route *route);
