#include "core/cli/table.h"

#include "core/admin/audit.h"
#include "core/admin/commands.h"
#include "core/client/commands.h"

#include <string.h>

#define LONGEST_NAME 32
#define MOST_SLIPS 2

const struct command *const subcommands[] = {
    /* Clients of the router */
    &run_command,
    &copy_command,
    &status_command,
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

const struct command *subcommand_named(const char *name)
{
    const struct command *const *command = subcommands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

/* Levenshtein's distance. `name` has at most LONGEST_NAME bytes. */
static size_t slips_between(const char *typed, const char *name)
{
    size_t row[LONGEST_NAME + 1], length = strnlen(name, LONGEST_NAME);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (*typed != name[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const struct command *subcommand_like(const char *typed)
{
    const struct command *best = NULL;
    size_t fewest = MOST_SLIPS + 1;
    for (const struct command *const *command = subcommands; *command; command++) {
        bool begins_it = *typed && !strncmp((*command)->name, typed, strlen(typed));
        size_t slips = begins_it ? 0 : slips_between(typed, (*command)->name);
        if (slips < fewest) {
            fewest = slips;
            best = *command;
        }
    }
    return best;
}
