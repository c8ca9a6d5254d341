/* The hosts and groups of hosts.json, with agents' notes, in the form of a reply to `hosts`. */
#pragma once

#include "core/base/json.h"
#include "hostsdb/hostsdb.h"

/* Adds `hosts` and `groups`, and moves those hosts' entries out of `notes`. `db` and `notes` may be NULL. */
void inventory_describe(json_object *reply, const struct hostsdb *db, json_object *notes);
