/* The validator's part for steps. Only request.c calls it. */
#pragma once

#include "core/base/json.h"
#include "core/request/step.h"

#define PATH_LIMIT 4096
#define LABEL_LIMIT 256

/* Reads privileged, run_as, env and cwd over those of `defaults`, and stdin. */
bool validate_settings(json_object *json, const struct step *defaults, struct step *step,
                       struct problem *problem);
/* Reads `argv` or `pipeline`, after the settings. Leaves stage_count 0 if there is neither. */
bool validate_command(json_object *json, struct step *step, struct problem *problem);
/* Reads one whole item of `steps`. */
bool validate_step(json_object *json, const struct step *defaults, struct step *step,
                   struct problem *problem);
/* Fails, with the corrected request, if `json` has a command line in the field `command`. */
bool refuse_command_line(json_object *json, struct problem *problem);

/* Also for a step that was refused halfway. */
void step_clear(struct step *step);
