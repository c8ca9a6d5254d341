/* The subcommands that are clients of the router. */
#pragma once

#include "core/base/command.h"

extern const struct command run_command;
extern const struct command copy_command;
extern const struct command status_command;
extern const struct command disconnect_command;
extern const struct command wait_command;
extern const struct command cancel_command;
extern const struct command secret_run_command;
extern const struct command mcp_command;
