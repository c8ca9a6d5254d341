/* A run's way through a reboot step: wait for a new boot id, then go on under the same approval. */
#pragma once

#include "core/router/job.h"

/* Whether a lost link may mean that the host is rebooting. */
bool reboot_is_next(const struct run *run);
int64_t reboot_patience(const struct run *run);

/* The gate says that the host is going down. */
bool reboot_begin(struct run *run, struct problem *problem);
/* A link is up. */
void reboot_check(struct run *run);
/* Takes over the new gate's offer of the remaining steps. */
void reboot_resume(struct run *run, struct offer *offer);
