/* The text of --help. */
#pragma once

#include "core/base/buf.h"
#include "core/base/command.h"

/* Appends "fleetgate copy [OPTION...] FILE HOSTS:PATH". */
void help_usage(struct buf *out, const struct command *command);
/* Appends "-H, --host HOSTS". */
void help_option(struct buf *out, const struct command_option *option);
void help_page(struct buf *out, const struct command *command);
