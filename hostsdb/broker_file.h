/* Where fleetgate-broker is installed, and whether that file may be given a secret. */
#pragma once

#include "core/base/buf.h"
#include "core/base/problem.h"

#define BROKER_INSTALL_PATH "/usr/local/libexec/fleetgate-broker"
#define BROKER_PACKAGE_PATH "/usr/libexec/fleetgate-broker"
#define BROKER_SIZE_LIMIT (16 * MIB)
#define BROKER_HOW_TO_INSTALL                                                                                \
    "ask the operator to run `fleetgate install-broker` on that machine, or `fleetgate deploy HOST --broker`"

/* Whether these are the bytes of a broker that speaks this gate's protocol. */
bool broker_version_matches(const struct buf *program);

/* The real path of a root-owned broker of this version, or NULL with a problem. */
char *broker_find(struct problem *problem);
