/* The MCP server's methods, and its loop on standard input and output. */
#pragma once

#include <stddef.h>

/* Serves until the input ends. `budget` bounds a tool's text, in bytes. Returns the exit status. */
int mcp_serve(const char *socket_option, size_t budget);
