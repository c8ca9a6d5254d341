/* What a job has produced, kept so that it can be told again on another link (C13). */
#pragma once

#include "core/wire/messages.h"

#define RECORDS_LIMIT (64 * MIB)

struct record;

/* *kept counts the bytes of all records. Past RECORDS_LIMIT, the one that grows keeps less of each stream. */
struct record *record_new(size_t *kept);
/* Accepts NULL. */
void record_free(struct record *record);

void record_output(struct record *record, size_t step, unsigned stream, const char *data, size_t length);
void record_step_end(struct record *record, size_t step, const struct step_end *end);

/* Writes OUTPUT, GAP and STEP_END frames, step by step. */
void record_replay(const struct record *record, uint32_t job, struct evbuffer *output);
