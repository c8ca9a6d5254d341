/* Carries a flow to and from a child process. */
#pragma once

#include "core/base/problem.h"
#include "transport/flow.h"
#include "transport/shared.h"

struct process;

/* The flow opens at once, and the program outlives process_free. NULL with a problem on failure. */
struct process *process_start(struct transport *transport, char *const *argv, struct flow *flow,
                              struct problem *problem);
/* The same for a program that gets no input, and that process_free ends. */
struct process *process_start_helper(struct transport *transport, char *const *argv, struct flow *flow,
                                     struct problem *problem);
/*
 * For OpenSSH's client, which process_free ends. The flow opens with the first byte of output, which is
 * dropped. `on_login` is called for each host on the way.
 */
struct process *process_start_ssh(struct transport *transport, char *const *argv, struct flow *flow,
                                  void (*on_login)(void *arg), void *arg, struct problem *problem);
void process_flush(struct process *process);
/* Accepts NULL. */
void process_free(struct process *process);
