/* Setting up the broker on one machine, for install-broker here and for deploy on other hosts. */
#pragma once

#include "core/base/buf.h"
#include "core/base/problem.h"
#include "core/base/strlist.h"

/* Appends the broker that came with this fleetgate. It is built for this machine's CPU. */
bool broker_setup_read_program(struct buf *program, struct problem *problem);

/* Appends, as lines for the operator to confirm, what the set-up changes on a machine. */
void broker_setup_describe(struct buf *out);

/*
 * Adds to `argv` the command that does it: /bin/sh -c SCRIPT and plain arguments. SCRIPT has several lines.
 * Run it as root, with `program` on its input. It verifies the program and the rule before it puts either in
 * place, may be repeated, and on failure prints the cause.
 */
void broker_setup_command(struct strlist *argv, const struct buf *program);

/* The same for the command that appends its input to the allowlist. */
void broker_setup_allow_command(struct strlist *argv);
