/* The man page fleetgate(1), which the build makes from the table of subcommands. */
#pragma once

/* Returns the exit status. */
int print_manual(void);
