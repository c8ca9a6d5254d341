/* Results that outlived their link, in ~/.local/state/fleetgate/spool: private, bounded, and kept a week. */
#pragma once

#include "core/gate/history.h"
#include "core/wire/messages.h"

struct spool;

/* Removes what has expired. It makes no folder until there is something to keep. */
struct spool *spool_new(void);
void spool_free(struct spool *spool);

/* Durably keeps a job's frames, which end with its RESULT. */
bool spool_write(struct spool *spool, const struct attach *job, struct evbuffer *frames,
                 struct problem *problem);
void spool_remove(struct spool *spool, const struct attach *job);
/* Writes the frames under a new number. False, with nothing written, unless they are there and whole. */
bool spool_replay(struct spool *spool, const struct attach *job, uint32_t number, struct evbuffer *output);

/* A gate's last word: that it started these jobs and no other. */
void spool_write_history(struct spool *spool, const char *gate, const struct history *history);
bool spool_proves_not_started(struct spool *spool, const struct attach *job);

/* A public name for something that belongs to a gate, which gives away neither of the two words. */
void gate_digest(char digest[TOKEN_SIZE], const char *gate, const char *purpose);
