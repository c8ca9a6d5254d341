/* Narrowing a folded reply to some of its hosts. */
#pragma once

#include "core/base/json.h"

/* Keeps in `groups` only the hosts of `set`, which has names and ranges. Fails if that leaves none. */
bool select_hosts(json_object *reply, const char *set, struct problem *problem);
