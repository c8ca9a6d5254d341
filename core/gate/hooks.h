/* Where file steps and secrets plug into the gate. */
#pragma once

#include "core/gate/task.h"

/* The driver for a step. A command step that takes a secret may have one of its own. */
const struct step_driver *driver_for(const struct step *step);

/*
 * Checks at offer time, after the programs have been resolved. May set offer->allowlisted. False refuses the
 * request, with the problem as the message.
 */
bool check_offer(const struct request *request, size_t first_step, struct offer *offer,
                 struct problem *problem);

/* Every stream of every step of a job with a secret passes through a filter before it is kept or sent. */
struct filter;
struct filter *filter_new(const struct secret *secret);
/* Appends what may go out now. */
void filter_add(struct filter *filter, const char *data, size_t length, struct buf *out);
/* Appends what was held back, and frees the filter. */
void filter_end(struct filter *filter, struct buf *out);
