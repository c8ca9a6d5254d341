#include "core/base/version.h"
#include "core/cli/table.h"
#include "core/router/router.h"

#include <stdio.h>

static int serve(const struct invocation *invocation)
{
    if (option_given(invocation, "version")) {
        puts("fleetgate " FLEETGATE_VERSION);
        return 0;
    }
    return router_run(&(struct router_options){
        .socket = option_text(invocation, "socket"),
        .config = option_text(invocation, "config"),
        .ssh_config = option_text(invocation, "ssh-config"),
        .client_user = option_text(invocation, "client"),
        .allow_injectable_tty = option_given(invocation, "allow-injectable-tty"),
    });
}

const struct command console_command = {
    .summary = "Run an agent's commands on many hosts, with a person in charge",
    .description =
        "Without a subcommand, fleetgate runs the router and its console in this terminal. The console shows "
        "each request's exact command and hosts, and one key decides: y runs it, n denies it, and ? lists the "
        "other keys. Agents and scripts send requests from elsewhere, through the subcommands.\n"
        "HOSTS is a comma-separated list of names, ranges (web[01-20,25]), groups (@web, @all) and exclusions "
        "(!web07).",
    .options =
        (const struct command_option[]){
            {"config", 0, ARGUMENT_FILE, "FILE", "Read this in place of ~/.config/fleetgate/hosts.json",
             false},
            {"ssh-config", 0, ARGUMENT_FILE, "FILE", "Read this in place of ~/.ssh/config", false},
            {"client", 0, ARGUMENT_USER, "USER",
             "Also take requests from this account; needs a --socket in a folder that it can enter", false},
            {"allow-injectable-tty", 0, ARGUMENT_NONE, NULL,
             "Start even where this account's programs can type into the terminal, as in tmux", false},
            {"version", 'V', ARGUMENT_NONE, NULL, "Show the version", false},
            {},
        },
    .examples =
        (const struct command_example[]){
            {"Start the console", "fleetgate"},
            {"Serve an agent that has an account of its own",
             "fleetgate --client agent --socket /srv/fleetgate/socket"},
            {},
        },
    .run = serve,
};
