/* Every subcommand, in the order of --help. */
#pragma once

#include "core/base/command.h"

/* Ends with NULL. */
extern const struct command *const subcommands[];
/* fleetgate without a subcommand. */
extern const struct command console_command;

/* Where the subcommand would be: --socket, --config and --ssh-config may come before it. */
int subcommand_index(int argc, char **argv);
/* NULL if there is none of that name. */
const struct command *subcommand_named(const char *name);
/* The name that was probably meant, or NULL. */
const char *subcommand_like(const char *typed);
