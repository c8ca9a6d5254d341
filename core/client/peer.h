/* Connecting to the router's socket, and making sure who is behind it (C7). */
#pragma once

#include "core/base/problem.h"

/* A connected socket on which nothing has been sent, or -1 with a problem. */
int peer_connect(const char *path, struct problem *problem);
