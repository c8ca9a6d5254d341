/* The router and its console: `fleetgate` without a subcommand. */
#pragma once

/* Each string may be NULL. */
struct router_options {
    const char *socket;
    const char *config;
    const char *ssh_config;
    const char *client_user;
    bool allow_injectable_tty;
};

/* Serves until the operator quits. Returns the exit status. */
int router_run(const struct router_options *options);
