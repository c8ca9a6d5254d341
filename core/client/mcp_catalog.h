/* What the model is told: the tools with their schemas, and the server's instructions. */
#pragma once

#include "core/base/json.h"

#define HOSTS_URI "fleetgate://hosts"

/* The `tools` of tools/list. */
json_object *catalog_tools(void) NEVER_NULL;
/* One of those, or NULL. */
json_object *catalog_find(json_object *list, const char *name);
/* `hosts` is shaped as the reply to the action of that name. */
void catalog_instructions(struct buf *out, json_object *hosts);
