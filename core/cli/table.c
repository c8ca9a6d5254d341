#include "core/cli/table.h"

#include "core/admin/audit.h"
#include "core/admin/commands.h"
#include "core/base/guess.h"
#include "core/client/commands.h"

#include <string.h>

const struct command *const subcommands[] = {
    /* Clients of the router */
    &run_command,
    &copy_command,
    &status_command,
    &disconnect_command,
    &wait_command,
    &cancel_command,
    &secret_run_command,
    &mcp_command,

    /* The operator's own tools */
    &hosts_command,
    &deploy_command,
    &doctor_command,
    &audit_command,
    &install_broker_command,
    &secret_allow_command,

    NULL,
};

int subcommand_index(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "--socket"))
        return 3;
    return argc > 1 && !strncmp(argv[1], "--socket=", strlen("--socket=")) ? 2 : 1;
}

const struct command *subcommand_named(const char *name)
{
    const struct command *const *command = subcommands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

const char *subcommand_like(const char *typed)
{
    struct guess guess = {.typed = typed};
    for (const struct command *const *command = subcommands; *command; command++)
        guess_consider(&guess, (*command)->name);
    return guess.best;
}
