/* A few threads, started as needed, for calls that block: DNS, the SSH agent and the disk. */
#pragma once

#include <event2/event.h>

struct workers;

struct workers *workers_new(struct event_base *base, unsigned most_threads);
/* Calls `work` on a thread, then `done` on the loop. `arg` must live until then; there is no cancelling. */
void workers_run(struct workers *workers, void (*work)(void *arg), void (*done)(void *arg), void *arg);
/* Ends the idle threads; one that is still in `work` stays until the process ends. No `done` follows. */
void workers_stop(struct workers *workers);
