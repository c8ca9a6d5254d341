/* What the router knows at present, for clients and for the console's status. */
#pragma once

#include "core/router/client.h"

/* Adds `links` and `jobs`: for these names, or with none, for every link. */
void status_of_links(json_object *reply, struct client *client, const struct strlist *names);
/* Adds the hosts and groups of hosts.json, with notes. */
bool status_of_hosts(json_object *reply, const struct router *router, struct problem *problem);
void status_for_console(struct router *router, struct console_status *status);
