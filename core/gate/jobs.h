/* The jobs that a gate has started and whose results have not been collected (C13). */
#pragma once

#include "core/gate/execution.h"

/* After this long, a result that no client has had is left to the spool. */
#define UNCOLLECTED_MS 30000

struct jobs;

/* `changed` is called when a job has finished. */
struct jobs *jobs_new(struct runtime *runtime, const char gate[TOKEN_SIZE], void (*changed)(void *arg),
                      void *arg);
/* Only when none is running. With `in_doubt`, it leaves word of which jobs it started. */
void jobs_free(struct jobs *jobs, bool in_doubt);

bool jobs_have_run(const struct jobs *jobs, const char *token);
/* False if only the spool can tell what became of it. */
bool jobs_know_of(const struct jobs *jobs, const char *token);
/* Leaves the oldest results to the spool, since some are never collected. False if that makes no room. */
bool jobs_make_room(struct jobs *jobs);
void jobs_start(struct jobs *jobs, struct approved approved, struct peer *link, uint32_t number);

/* False if no job has the frame's number on that link. */
bool jobs_frame(struct jobs *jobs, struct peer *link, const struct frame *frame);
/* Moves a job to this link and tells it from the start, or else says what became of it. */
void jobs_attach(struct jobs *jobs, const char *token, struct peer *link, uint32_t number);
void jobs_link_drained(struct jobs *jobs, const struct peer *link);
void jobs_link_ended(struct jobs *jobs, const struct peer *link);

/* Spools what nobody has collected, and forgets what needs no memory. Returns how many jobs are left. */
size_t jobs_tidy(struct jobs *jobs);
size_t jobs_running(const struct jobs *jobs);
