/* The router's socket, which admits the operator and the --client account alone (C7). */
#pragma once

#include "core/console/console.h"

struct listener;

/* The callee owns `fd`. The asker has no number yet. */
typedef void listener_admitted(void *arg, int fd, const struct asker *asker);
typedef void listener_refused(void *arg, const struct asker *asker);

struct listener *listener_open(struct event_base *base, const char *path, const char *client_user,
                               listener_admitted *admitted, listener_refused *refused, void *arg,
                               struct problem *problem);
/* A folder on the way to the socket that shuts the --client account out, as a new string; or NULL. */
char *listener_closed_folder(const struct listener *listener);
/* Removes the socket. Accepts NULL. */
void listener_close(struct listener *listener);
