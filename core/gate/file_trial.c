#include "core/gate/file_trial.h"

#include <stdlib.h>
#include <string.h>

struct trial {
    struct task *task;
    const char *name;
    char *stand_in;
    const char *real;
    struct command *command;
    trial_handler *ended;
    void *arg;
};

static void add_replaced(struct buf *out, struct text text, const char *from, const char *to)
{
    const char *end = text.data + text.len;
    const char *at = NULL;
    while (from[0] && (at = memmem(text.data, (size_t)(end - text.data), from, strlen(from)))) {
        buf_add(out, text.data, (size_t)(at - text.data));
        buf_puts(out, to);
        text.data = at + strlen(from);
    }
    buf_add(out, text.data, (size_t)(end - text.data));
}

static bool on_output(void *arg, unsigned stream, const char *data, size_t length)
{
    struct trial *trial = arg;
    struct buf text = {};
    add_replaced(&text, (struct text){data, length}, trial->stand_in, trial->real);
    bool has_room = task_output(trial->task, stream, text.data, text.len);
    buf_free(&text);
    return has_room;
}

static void on_ended(void *arg, const struct command_end *end)
{
    struct trial *trial = arg;
    struct problem failure = {};
    if (end->outcome == OUTCOME_NOT_STARTED)
        problem_set(&failure, "%s did not start: %s", trial->name, end->problem.text);
    else if (end->outcome == OUTCOME_LOST)
        problem_set(&failure, "%s was stopped, but %s", trial->name, end->problem.text);
    else if (end->outcome == OUTCOME_KILLED)
        problem_set(&failure, "%s was killed", trial->name);
    else if (end->stages[0].exit_code != 0)
        problem_set(&failure, "%s failed with exit code %d", trial->name, end->stages[0].exit_code);
    trial->ended(trial->arg, failure.text[0] ? failure.text : NULL);
}

struct trial *trial_start(struct task *task, const struct strlist *words, const char *stand_in,
                          const char *real, trial_handler *ended, void *arg)
{
    const struct step *step = task_step(task);
    struct trial *trial = xcalloc(1, sizeof(*trial));
    *trial = (struct trial){
        .task = task,
        .name = words == &step->file.check ? "check" : "validate",
        .stand_in = xstrdup(stand_in),
        .real = real,
        .ended = ended,
        .arg = arg,
    };
    struct strlist argv = {};
    strlist_add(&argv, words->items[0]);
    for (size_t i = 1; i < words->count; i++) {
        struct buf word = {};
        add_replaced(&word, (struct text){words->items[i], strlen(words->items[i])}, "{}", stand_in);
        strlist_adopt(&argv, buf_take(&word));
    }
    size_t index = words == step_command(step, 0) ? 0 : 1;
    struct problem unused;
    struct launch launch = {.path = task_program(task, index, &unused), .argv = argv.items};
    struct command_spec spec = {
        .stages = &launch, .stage_count = 1, .output = on_output, .ended = on_ended, .arg = trial};
    trial->command = command_start(task, &spec);
    strlist_free(&argv);
    return trial;
}

struct command *trial_command(const struct trial *trial)
{
    return trial->command;
}

void trial_free(struct trial *trial)
{
    if (!trial)
        return;
    command_free(trial->command);
    free(trial->stand_in);
    free(trial);
}
