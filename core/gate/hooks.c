#include "core/gate/hooks.h"

#include "core/gate/command_step.h"

const struct step_driver *driver_for(const struct step *step UNUSED)
{
    return &command_driver;
}

bool check_offer(const struct request *request, size_t first_step, struct offer *offer UNUSED,
                 struct problem *problem)
{
    const struct request_fields *fields = request_fields(request);
    for (size_t i = first_step; i < fields->step_count; i++) {
        const struct step *step = &fields->steps[i];
        if (step->takes_secret || (step->kind != STEP_COMMAND && step->kind != STEP_REBOOT)) {
            problem_set(problem, "this gate does not take `%s`",
                        step->takes_secret ? "secret" : step_kind_name(step->kind));
            return false;
        }
    }
    return true;
}
