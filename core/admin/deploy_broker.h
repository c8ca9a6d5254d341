/* deploy --broker: the one part of a deployment that needs root on the hosts. */
#pragma once

#include "core/admin/fleet.h"

/* Adds to the host's report what will change there, or why nothing can. */
bool deploy_broker_plan(struct fleet_host *host, const char *architecture);

/* On every other machine of the fleet that has not failed. Asks on the terminal if sudo wants a password. */
void deploy_broker(const struct buf *program, struct fleet *fleet);
