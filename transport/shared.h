/* The inside of a transport, for the files of this folder alone. */
#pragma once

#include "transport/transport.h"

#include "core/base/mem.h"

#define WIDE_WINDOW (8 * MIB)

struct transport {
    struct event_base *base;
    char *ssh_config; /* or NULL */
    char *user;       /* from the password database, where ssh also looks */
    char *home;
    struct children *children;
    struct errands *errands;
    struct turns *turns;
    struct map *gate_images; /* by architecture */
    uint64_t links_opened;
    char *window_bait; /* WIDE_WINDOW bytes that are never touched: see widen_window() */
};
