/* Reading what an MCP client sends. These functions are pure. */
#pragma once

#include "core/base/json.h"

#define MCP_LINE_LIMIT (16 * MIB)
#define MCP_MODERN_VERSION "2026-07-28"

enum mcp_error {
    MCP_NO_ERROR = 0,
    MCP_PARSE_ERROR = -32700,
    MCP_INVALID_REQUEST = -32600,
    MCP_UNKNOWN_METHOD = -32601,
    MCP_INVALID_PARAMS = -32602,
    MCP_UNKNOWN_RESOURCE = -32002,
    MCP_UNSUPPORTED_VERSION = -32022,
};

/* Everything points into the tree that it was read from, and is NULL where that has nothing. */
struct mcp_message {
    bool wants_reply; /* false for a notification, and for a stray response */
    json_object *id;
    const char *method;
    json_object *params;
    const char *version; /* only in the modern era, where every request names it */
    const char *client_name;
    json_object *progress_token;
};

/* One message, or an array that is a batch of them. NULL with a problem, which is an MCP_PARSE_ERROR. */
json_object *mcp_parse_line(const char *line, size_t length, struct problem *problem);
/* After an error, which comes with a problem, `wants_reply`, `id` and `version` still hold. */
enum mcp_error mcp_read_message(json_object *json, struct mcp_message *message, struct problem *problem);
