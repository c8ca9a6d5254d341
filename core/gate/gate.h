/* The gate: serves one link, and stays until the last job that it started has ended. */
#pragma once

/* Speaks frames on descriptors 0 and 1. `config` may be NULL. Returns the exit status. */
int gate_serve(const char *config, bool local);
