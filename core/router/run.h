/* One host's part of a job. */
#pragma once

#include "core/router/job.h"

#define NO_DEADLINE 0

void run_init(struct run *run, struct job *job, char *name);
void run_free(struct run *run);

void run_enter(struct run *run, enum run_state state, int64_t ticks);
void run_connect(struct run *run);
void run_send_order(struct run *run, enum frame_type type, const struct buf *order);
/* Sends the job's order, for an offer. */
void run_ask(struct run *run);
/* Notes the gate that is about to be told to run, so that it can be journaled first. */
void run_add_leg(struct run *run, const char *gate, const char *token, const char *boot_id);
/* Sends the approval's answer, or the order with "use your grant". */
void run_start(struct run *run);
void run_cancel(struct run *run);
/* Seeks a link, and on it asks for the present leg. */
void run_reattach(struct run *run);
void run_attach(struct run *run);
void run_tick(struct run *run);
void run_end(struct run *run, enum outcome outcome, const char *message);
/* Its next step will not run. `outcome` holds if none has; otherwise that step counts as failed. */
void run_end_before_step(struct run *run, enum outcome outcome, const char *message);
/* Lets the host forget the job. */
void run_release(struct run *run);

/* The run that holds this one's result. */
const struct run *run_result(const struct run *run);
/* That of its last failing step, or 0. */
int run_exit_code(const struct run *run);
bool run_failed(const struct run *run);
