#include "core/gate/hooks.h"

#include "core/gate/command_step.h"
#include "core/gate/secret_step.h"

const struct step_driver *driver_for(const struct step *step)
{
    if (step->kind == STEP_COMMAND && step->takes_secret)
        return &secret_driver;
    return &command_driver;
}

bool check_offer(const struct runtime *runtime, const struct request *request, size_t first_step,
                 struct offer *offer, struct problem *problem)
{
    const struct request_fields *fields = request_fields(request);
    for (size_t i = first_step; i < fields->step_count; i++) {
        const struct step *step = &fields->steps[i];
        if (step->kind != STEP_COMMAND && step->kind != STEP_REBOOT)
            return fail(problem, "this gate does not take `%s`", step_kind_name(step->kind));
    }
    return secret_step_check(runtime, fields, first_step, offer, problem);
}
