/* The router's lines in the audit log. Where one returns false, nothing may run. */
#pragma once

#include "core/router/job.h"

bool record_start(struct router *router, const char *socket, struct problem *problem);
bool record_request(struct job *job, struct problem *problem);
/* `id` may be NULL. */
void record_refusal(struct router *router, const struct asker *asker, const char *id, enum outcome outcome,
                    const char *message);

struct answer_record {
    const char *prompt;
    const char *key; /* NULL if none was pressed */
    const char *verdict;
    const char *hosts; /* NULL: the hosts that made an offer, with their programs, and those left out */
    const char *message;
};
const char *prompt_verdict(enum prompt_end end);
bool record_answer(struct job *job, const struct answer_record *answer, struct problem *problem);

void record_result(struct job *job);
/* An event with at most one field beside the client, which may be NULL. */
void record_event(struct router *router, const char *event, const struct asker *asker, const char *key,
                  const char *value);
