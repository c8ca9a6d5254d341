/* A few threads for calls that block, such as DNS, the SSH agent and the disk. They start when first needed.
 */
#pragma once

#include <event2/event.h>

struct workers;

struct workers *workers_new(struct event_base *base, unsigned most_threads);
/* Calls `work` on a thread, then `done` on the loop. `arg` must live until then; there is no cancelling. */
void workers_run(struct workers *workers, void (*work)(void *arg), void (*done)(void *arg), void *arg);
/* No `done` is called afterwards. A thread that is still in `work` is left to the end of the process. */
void workers_stop(struct workers *workers);
