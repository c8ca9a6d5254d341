#include "core/gate/hooks.h"

#include "core/gate/command_step.h"
#include "core/gate/file_policy.h"
#include "core/gate/file_steps.h"
#include "core/gate/secret_step.h"

const struct step_driver *driver_for(const struct step *step)
{
    if (step->file.path)
        return step->kind == STEP_READ ? &file_read_driver : &file_change_driver;
    if (step->kind == STEP_COMMAND && step->takes_secret)
        return &secret_driver;
    return &command_driver;
}

bool check_offer(const struct runtime *runtime, const struct request *request, size_t first_step,
                 struct offer *offer, struct problem *problem)
{
    const struct request_fields *fields = request_fields(request);
    for (size_t i = first_step; i < fields->step_count; i++)
        if (!policy_files_check(&fields->steps[i], problem))
            return false;
    return secret_step_check(runtime, fields, first_step, offer, problem);
}
