/* Starting a gate through a login shell, and finding where its frames begin. */
#pragma once

#include "core/base/problem.h"
#include "core/base/version.h"

#include <event2/buffer.h>

/* A router talks only to gates of its own version and protocol. */
#define WIRE_VERSION FLEETGATE_VERSION "/1"

/* What `fleetgated --version` prints. */
#define GATE_VERSION_LINE "fleetgated " FLEETGATE_VERSION

/* The gate writes this first, then its hello. */
#define GATE_GREETING "\nfleetgated-greeting " WIRE_VERSION "\n"

/* Where a host's gate is looked for, in this order. The last is under the login user's home. */
#define GATE_FOLDER_FIRST "/usr/local/bin"
#define GATE_FOLDER_SECOND "/usr/bin"
#define GATE_FOLDER_IN_HOME ".local/lib/fleetgate"

/*
 * Reads alike in sh, csh and fish. A gate whose version is not the one after --serve hands over to one in a
 * later folder, if there is one, so that a stale system gate does not hide a fresh one in the home.
 */
#define GATE_COMMAND                                                                                         \
    "exec /bin/sh -c 'for d in " GATE_FOLDER_FIRST " " GATE_FOLDER_SECOND " \"$HOME/" GATE_FOLDER_IN_HOME    \
    "\"; do test -f \"$d/fleetgated\" && exec \"$d/fleetgated\" --serve " WIRE_VERSION                       \
    "; done; echo; echo fleetgated-greeting none'"

enum greeting {
    GREETING_AWAITED,
    GREETING_OK, /* the input now starts with the gate's first frame */
    GREETING_NO_GATE,
    GREETING_OTHER_VERSION,
    GREETING_GARBAGE,
};

/* Skips login noise up to the greeting. The last three results come with a problem. */
enum greeting greeting_find(struct evbuffer *input, struct problem *problem);
