/* A program on this machine, cut off from the operator's terminal, with a socket as its input and output. */
#pragma once

#include "core/base/problem.h"

#include <event2/event.h>

/* Our ssh commands write this line to stderr once they have logged in. */
#define CHILD_LOGIN_MARK "fleetgate-logged-in"

struct children;
struct child;

struct child_handler {
    void (*on_exit)(void *arg, int exit_code); /* optional */
    void (*on_login)(void *arg);               /* optional; must not free the child */
};

struct children *children_new(struct event_base *base);
void children_free(struct children *children);

/* Looks argv[0] up on PATH. The caller owns *fd, which does not block. NULL with a problem on failure. */
struct child *child_start(struct children *children, char *const *argv, const struct child_handler *handler,
                          void *arg, int *fd, struct problem *problem);
/* The end of what it has written to stderr since its last login. */
const char *child_errors(struct child *child) NEVER_NULL;

/* After either, no handler is called, and the child is reaped when it ends. Both accept NULL. */
void child_release(struct child *child);
/* Also ends its process group. */
void child_stop(struct child *child);
