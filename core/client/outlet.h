/* Standard output or error, on which a host's bytes pass unchanged unless it is a terminal. */
#pragma once

#include "core/client/quoting.h"

#include <signal.h>

struct outlet {
    int fd;
    bool is_terminal;
    int error; /* of the write that failed; from then on, all is dropped */
    struct quoter quoter;
    const volatile sig_atomic_t *interrupted; /* if set, a stalled reader is given up with the error EINTR */
};

struct outlet outlet_on(int fd);
/* For fleetgate's own words. */
void outlet_write(struct outlet *outlet, const char *data, size_t length);
/* Writes the buffer and empties it. */
void outlet_flush(struct outlet *outlet, struct buf *text);
/* For a host's bytes. */
void outlet_pass(struct outlet *outlet, const char *data, size_t length);
/* On a terminal, ends the host's last line, so that fleetgate's words start on their own. */
void outlet_finish(struct outlet *outlet);
