/* An agent's notes on hosts, in the state folder. Both calls use the disk, and are safe on any thread. */
#pragma once

#include "core/base/json.h"

/* Sets the fields that are not NULL; an empty one removes that note. `host` is a valid name. */
bool notes_update(const char *host, const char *description, const char *os, struct problem *problem);

/* A new {"HOST": {"description": ..., "os": ...}}, keyed as by host_name_key. NULL with a problem. */
json_object *notes_load(struct problem *problem);
