/* The subcommands that look after the fleet without a router. */
#pragma once

#include "core/base/command.h"

#define CONFIG_OPTION                                                                                        \
    {"config", 0, ARGUMENT_FILE, "FILE", "Read this in place of ~/.config/fleetgate/hosts.json", false}
#define SSH_CONFIG_OPTION                                                                                    \
    {"ssh-config", 0, ARGUMENT_FILE, "FILE", "Read this in place of ~/.ssh/config", false}

extern const struct command audit_command;
extern const struct command hosts_command;
extern const struct command deploy_command;
extern const struct command doctor_command;
extern const struct command install_broker_command;
extern const struct command secret_allow_command;
