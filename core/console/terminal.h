/* /dev/tty: held exclusively, never waited for, and put back as it was on every exit that can be caught. */
#pragma once

#include "core/base/problem.h"
#include "core/console/sheet.h"

#include <termios.h>

struct terminal {
    int fd;
    struct termios original;
    struct look look;
    struct buf output; /* what it has not taken yet */
};

/* There can be one in a process, and it must not move. */
bool terminal_open(struct terminal *terminal, struct problem *problem);
void terminal_close(struct terminal *terminal);

/* Takes the terminal again after a stop, and drops what was typed meanwhile. */
bool terminal_claim(struct terminal *terminal);
/* Gives the terminal back and stops the process, as Ctrl-Z asks. Returns once it is continued. */
void terminal_suspend(struct terminal *terminal);

/* Updates `look`, and returns whether the size has changed. */
bool terminal_measure(struct terminal *terminal);
/* Writes as much of `output` as it takes. False if the terminal is gone. */
bool terminal_flush(struct terminal *terminal);
