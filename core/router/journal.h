/*
 * A file for each job whose result no client has had, naming the gates that were told to run it. With it, a
 * console that has restarted can ask them how it ended (C13). It holds no input, file text or output.
 */
#pragma once

#include "core/router/job.h"

/* Makes the folder, and removes files that no host can answer for any more. Its path, or NULL. */
char *journal_open(struct problem *problem);
/* Notes each run's last leg. Comes before those gates are told to run. */
bool journal_starts(struct job *job, struct run *const *runs, size_t count, struct problem *problem);
void journal_remove(struct job *job);
bool journal_has(const struct router *router, const char *id);
/* The job, ended, with its started hosts lost; or NULL. */
struct job *journal_load(struct router *router, const char *id);
