/* From the router's replies to the result of an MCP request. */
#pragma once

#include "core/client/mcp_output.h"
#include "core/client/mcp_plan.h"

/* `hosts` is the reply to the action of that name, if the plan needed it. These two end the answer. */
void result_from_reply(struct answer *answer, const struct plan *plan, json_object *reply, json_object *hosts,
                       size_t budget);
/* Without a console, the list of hosts comes from this account's own files, and every tool fails. */
void result_from_failure(struct answer *answer, const struct plan *plan, const char *message, size_t budget);

/* What `initialize` and `server/discover` share: the capabilities and the instructions. */
json_object *result_introduction(json_object *hosts) NEVER_NULL;
