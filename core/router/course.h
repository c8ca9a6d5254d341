/* A job's course: links, then offers and the key or else the grant, then batches, then the reply. */
#pragma once

#include "core/router/job.h"

/* Connects to the hosts. `paced` is for a job that streams. */
void job_start(struct job *job, bool paced);
void job_advance(struct job *job);
void job_tick(struct job *job);

/* Nothing more starts. Hosts that have not started end with `outcome`, or as skipped if others have. */
void job_halt(struct job *job, enum outcome outcome, const char *why);
/* Halts it, and kills what runs. */
void job_cancel(struct job *job);
/* Asks the hosts that were lost again. */
void job_pursue_lost(struct job *job);
void job_owner_left(struct job *job);
/* The console is quitting: ends it now, with what is known. */
void job_abandon(struct job *job);

/* Ends each run that has not started. */
void job_end_unstarted(struct job *job, enum outcome outcome, const char *why);
