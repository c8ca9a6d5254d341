#include "core/request/step.h"

size_t step_command_count(const struct step *step)
{
    return step->stage_count + (step->file.validate.count > 0) + (step->file.check.count > 0);
}

const struct strlist *step_command(const struct step *step, size_t index)
{
    if (index < step->stage_count)
        return &step->stages[index];
    return index == 0 && step->file.validate.count > 0 ? &step->file.validate : &step->file.check;
}

size_t step_result_stages(const struct step *step)
{
    return MAX(step->stage_count, 1);
}

const char *step_kind_name(enum step_kind kind)
{
    static const char *const names[] = {
        [STEP_COMMAND] = "command", [STEP_READ] = "read",     [STEP_WRITE] = "write",
        [STEP_EDIT] = "edit",       [STEP_REBOOT] = "reboot",
    };
    return names[kind];
}
