#include "core/cli/table.h"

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

/* How many words the option takes up, with its value; 0 unless it may come before a subcommand. */
static int leading_option_words(const char *word)
{
    static const char *const options[] = {"--socket", "--config", "--ssh-config"};
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (length == strlen(options[i]) && strncmp(word, options[i], length) == 0)
            return word[length] == '=' ? 1 : 2;
    return 0;
}

int subcommand_index(int argc, char **argv)
{
    int at = 1;
    while (at < argc && leading_option_words(argv[at]) > 0)
        at += leading_option_words(argv[at]);
    return at;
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
