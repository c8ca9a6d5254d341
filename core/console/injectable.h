/* Terminals into which any process of this account can type. */
#pragma once

/* "tmux", "screen", "X11" and so on, or NULL if there is no sign of one. */
const char *injectable_through(void);
