/* Every subcommand, in the order of --help. */
#pragma once

#include "core/base/command.h"

/* Ends with NULL. */
extern const struct command *const subcommands[];
/* fleetgate without a subcommand. */
extern const struct command console_command;

/* NULL if there is none of that name. */
const struct command *subcommand_named(const char *name);
/* The one that was probably meant, or NULL. */
const struct command *subcommand_like(const char *typed);
