/* A command step that takes a secret: through the broker if unprivileged, else through sudo alone (C14). */
#pragma once

#include "core/gate/runtime.h"
#include "core/gate/task.h"

extern const struct step_driver secret_driver;

/* At offer time: whether this host can deliver the secret to its command. Sets `allowlisted`. */
bool secret_step_check(const struct runtime *runtime, const struct request_fields *fields, size_t first_step,
                       struct offer *offer, struct problem *problem);
