/* An agent's notes on hosts, in the state folder. Both calls use the disk, and are safe on any thread. */
#pragma once

#include "core/base/json.h"

/* Sets the fields that are not NULL; an empty one removes that note. `host` is a valid name. */
bool notes_update(const char *host, const char *description, const char *os, struct problem *problem);

/* A new object, {"HOST": {"description": ..., "os": ...}} under host_name_key's spelling; NULL with a
 * problem. */
json_object *notes_load(struct problem *problem);
