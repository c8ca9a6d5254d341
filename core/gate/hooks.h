/* Where file steps and secrets plug into the gate. */
#pragma once

#include "core/gate/runtime.h"
#include "core/gate/task.h"

/* The driver for a step. A command step that takes a secret may have one of its own. */
const struct step_driver *driver_for(const struct step *step);

/*
 * Checks at offer time, after the programs have been resolved. May set offer->allowlisted. False refuses the
 * request, with the problem as the message.
 */
bool check_offer(const struct runtime *runtime, const struct request *request, size_t first_step,
                 struct offer *offer, struct problem *problem);
