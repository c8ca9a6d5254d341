/* The operator's SSH agent, lent to one job: a private socket that admits only that job's processes. */
#pragma once

#include "core/base/problem.h"
#include "core/gate/peer.h"

#include <sys/types.h>

struct forwarding;

/* It must be freed or hung up before `link` is. */
struct forwarding *forwarding_new(struct event_base *base, struct peer *link, uint32_t job,
                                  struct problem *problem);
/* Closes the socket and every connection, for good. */
void forwarding_hang_up(struct forwarding *forwarding);
/* Accepts NULL. */
void forwarding_free(struct forwarding *forwarding);

/* SSH_AUTH_SOCK=... */
const char *forwarding_variable(const struct forwarding *forwarding);
/* Admits the processes of this session, which no outsider can join, and their descendants. */
void forwarding_admit(struct forwarding *forwarding, pid_t session);
/* Admits nobody until the next forwarding_admit(). */
void forwarding_end_step(struct forwarding *forwarding);

/* AGENT_DATA or AGENT_CLOSE from the router. */
void forwarding_frame(struct forwarding *forwarding, const struct frame *frame);
