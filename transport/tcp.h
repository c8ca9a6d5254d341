/* Connecting to the first of a host's addresses that answers. */
#pragma once

#include "transport/address.h"

#include <event2/event.h>

struct tcp;

/* Called once, from the loop, with a socket for the callee or -1 and an errno. It may free `tcp`. */
typedef void tcp_done(void *arg, int fd, int error);

/* Has no deadline. `addresses` must outlive it. */
struct tcp *tcp_connect(struct event_base *base, const struct addresses *addresses, tcp_done *done,
                        void *arg);
/* Accepts NULL. */
void tcp_free(struct tcp *tcp);

/*
 * If the peer has stopped answering, closing the socket will discard what is unsent. The kernel would
 * otherwise deliver it, and so start a command, whenever the network came back. Accepts any socket.
 */
void tcp_discard_if_stalled(int fd);
