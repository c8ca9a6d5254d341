/* The MCP requests that wait for the router. They share one connection, the session that holds grants. */
#pragma once

#include "core/client/mcp_output.h"
#include "core/client/mcp_plan.h"

#include <poll.h>

struct calls;

/* Connects only when a call needs it, and again after the console has gone. */
struct calls *calls_new(const char *socket_option, size_t budget);
/* Hangs up, which withdraws the prompts and ends the grants. Open calls get no answer. */
void calls_free(struct calls *calls);

/* Takes over the answer and the plan. `progress_token` may be NULL. */
void calls_start(struct calls *calls, struct answer answer, struct plan plan, json_object *progress_token);
/* Forgets the call with that JSON-RPC id, and cancels its job if the client has never seen the job's id. */
void calls_cancel(struct calls *calls, json_object *id);
bool calls_are_open(const struct calls *calls);

/* What to poll for, and for how long at most; -1 for ever. */
struct pollfd calls_pollfd(const struct calls *calls, int *timeout_ms);
void calls_advance(struct calls *calls, short revents);
