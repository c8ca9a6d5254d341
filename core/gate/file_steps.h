/* The steps `read`, and `write` and `edit`. docs/file-steps.md tells what they promise. */
#pragma once

#include "core/gate/task.h"

extern const struct step_driver file_read_driver;
extern const struct step_driver file_change_driver;
