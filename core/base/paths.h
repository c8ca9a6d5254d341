/* Where fleetgate keeps things. Each function returns a new string. */
#pragma once

#include "core/base/mem.h"
#include "core/base/problem.h"

/* These two give NULL, with a problem, if neither XDG_* nor HOME is absolute. */
char *config_path(const char *name, struct problem *problem); /* ~/.config/fleetgate/NAME */
char *state_path(const char *name, struct problem *problem);  /* ~/.local/state/fleetgate/NAME */
/* `option` (from --socket, or NULL), else FLEETGATE_SOCKET, else the default for this uid. */
char *socket_path(const char *option) NEVER_NULL;
/* `relative` from the folder of the running program. NULL if /proc does not tell where that is. */
char *program_path(const char *relative);
