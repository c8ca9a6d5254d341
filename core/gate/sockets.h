/* Unix sockets. Every descriptor is close-on-exec and does not block. */
#pragma once

#include <event2/event.h>
#include <sys/socket.h>
#include <sys/un.h>

struct unix_address {
    struct sockaddr_un name;
    socklen_t length;
};

/* In the abstract namespace, which needs no writable folder and vanishes with its process. */
struct unix_address abstract_address(const char *name);
struct unix_address path_address(const char *path);

/* These return -1 on failure. A stream socket that is bound also listens. */
int bound_socket(int type, struct unix_address address);
/* These two fail unless the other end has this process's uid. `pid` may be NULL. */
int connect_to_own_account(struct unix_address address);
/* For the callback of `listener`, which watches a listening socket. */
int accept_from_own_account(struct event *listener, pid_t *pid);
