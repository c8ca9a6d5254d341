#include "core/gate/command_step.h"

#include <stdlib.h>
#include <string.h>

struct command_step {
    struct task *task;
    struct command *command;
};

static bool on_output(void *arg, unsigned stream, const char *data, size_t length)
{
    return task_output(((struct command_step *)arg)->task, stream, data, length);
}

void command_step_end(struct task *task, const struct command_end *end)
{
    struct step_end step_end = {.stage_count = end->stage_count, .message = (char *)end->problem.text};
    memcpy(step_end.stages, end->stages, sizeof(step_end.stages));
    if (end->outcome == OUTCOME_NOT_STARTED)
        task_not_started(task, end->problem.text);
    else if (end->outcome == OUTCOME_LOST)
        task_lost(task, end->problem.text);
    else
        task_end(task, &step_end);
}

static void on_ended(void *arg, const struct command_end *end)
{
    command_step_end(((struct command_step *)arg)->task, end);
}

bool command_step_plan(struct task *task, struct launch stages[STEP_MOST_STAGES], struct command_spec *spec)
{
    const struct step *step = task_step(task);
    *spec = (struct command_spec){.stages = stages, .stage_count = step->stage_count, .input = step->input};
    for (size_t i = 0; i < step->stage_count; i++) {
        struct problem problem;
        stages[i] = (struct launch){.path = task_program(task, i, &problem), .argv = step->stages[i].items};
        if (!stages[i].path) {
            task_not_started(task, problem.text);
            return false;
        }
    }
    return true;
}

static void *start(struct task *task)
{
    struct launch stages[STEP_MOST_STAGES];
    struct command_spec spec;
    if (!command_step_plan(task, stages, &spec))
        return NULL;
    struct command_step *state = xcalloc(1, sizeof(*state));
    spec.output = on_output;
    spec.ended = on_ended;
    spec.arg = state;
    state->task = task;
    state->command = command_start(task, &spec);
    return state;
}

static void cancel(void *state)
{
    command_kill(((struct command_step *)state)->command);
}

static void resume(void *state)
{
    command_resume(((struct command_step *)state)->command);
}

static void free_state(void *state)
{
    if (state)
        command_free(((struct command_step *)state)->command);
    free(state);
}

const struct step_driver command_driver = {
    .start = start, .cancel = cancel, .resume = resume, .free = free_state};
