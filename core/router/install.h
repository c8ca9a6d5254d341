/* The console's offer to install the gate on a job's hosts that lack it. */
#pragma once

#include "core/router/job.h"

void install_note_need(struct run *run, const struct link_failure *failure);
/* Asks the operator once for all such hosts. Each then connects again, or ends. */
void install_offer(struct job *job);
void install_stop(struct run *run);
