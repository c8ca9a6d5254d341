/* What the router knows at present, for clients and for the console's status. */
#pragma once

#include "core/router/client.h"

/* Adds `links` and `jobs`: for these names, or with none, for every link. */
void overview_status(json_object *reply, struct client *client, const struct strlist *names);
/* Adds the hosts and groups of hosts.json, with notes. */
bool overview_hosts(json_object *reply, const struct router *router, struct problem *problem);
void overview_for_console(struct router *router, struct console_status *status);
