/* Stages start in turn, so that none runs behind a refused one, and a password is asked for once. */
#include "core/gate/command.h"

#include "core/gate/children.h"
#include "core/gate/descriptors.h"
#include "core/gate/feed.h"
#include "core/gate/stage.h"
#include "core/gate/tap.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINGER_MS 50 /* for the output of a child that was left running */
#define KILL_LOOK_MS 20
#define KILL_INSIST_MS 1500
#define KILL_LAST_MS 5000
#define KILL_LOST_MS 6000

struct command {
    struct task *task;
    struct command_spec spec;
    struct stage *stages[STEP_MOST_STAGES];
    size_t current; /* the stage that is starting; stage_count when none is */
    struct login *login;
    struct event *turn;

    /* The current stage's ends of its pipes, and the other ends of its output and errors. */
    int fds[CHILD_FDS];
    int output;
    int errors;

    struct feed *feed;
    struct tap *taps[STEP_MOST_STREAMS];
    size_t errors_passed; /* stages whose early errors have been passed on */
    bool paused;
    bool has_printed;

    int64_t exited_at;
    int64_t killed_at;
    enum force force;
    bool over;
};

static void wake(void *arg)
{
    struct command *command = arg;
    if (!command->over)
        event_active(command->turn, 0, 0);
}

static void set_paused(struct command *command, bool paused)
{
    command->paused = paused;
    for (size_t i = 0; i <= command->spec.stage_count; i++)
        if (command->taps[i])
            tap_flow(command->taps[i], !paused);
}

static void on_output(void *arg, unsigned stream, const char *data, size_t length)
{
    struct command *command = arg;
    if (!data) {
        wake(command);
        return;
    }
    command->has_printed |= stream == STREAM_STDOUT;
    if (stream == STREAM_STDERR(0))
        stage_note_errors(command->stages[0], data, length);
    if (!command->spec.output(command->spec.arg, stream, data, length))
        set_paused(command, true);
}

static void on_replied(void *arg)
{
    struct command *command = arg;
    stage_look_again(command->stages[command->current]);
}

static bool make_pipe(const struct command *command, int *reading, int *writing)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    /* So that another user can open /dev/stdout. A pipe is reached only through a process that holds it. */
    if (task_step(command->task)->run_as)
        fchmod(ends[0], 0666);
    *reading = ends[0];
    *writing = ends[1];
    return true;
}

static bool make_feed(struct command *command)
{
    const struct command_spec *spec = &command->spec;
    int writing = 0;
    if (!spec->input.data && !spec->more_input)
        return true;
    if (!make_pipe(command, &command->fds[STDIN_FILENO], &writing))
        return false;
    command->feed = feed_new(task_base(command->task), writing, spec->input, spec->consumed, spec->arg);
    if (!spec->more_input)
        feed_finish(command->feed);
    if (!task_step(command->task)->takes_secret || !stage_may_ask(command->stages[0]))
        feed_start(command->feed);
    return true;
}

static void start_current(struct command *command)
{
    struct stage *stage = command->stages[command->current];
    if (command->killed_at != 0)
        stage_refuse(stage, "it was cancelled before it started");
    else if ((command->current == 0 && !make_feed(command)) ||
             !make_pipe(command, &command->output, &command->fds[STDOUT_FILENO]) ||
             !make_pipe(command, &command->errors, &command->fds[STDERR_FILENO]))
        stage_refuse(stage, "the gate has run out of descriptors; wait for other jobs to end");
    else
        stage_start(stage, command->fds, command->errors, command->login);
}

static void add_tap(struct command *command, unsigned stream, int *fd)
{
    command->taps[stream] = tap_new(task_base(command->task), *fd, stream, on_output, command);
    *fd = 0;
}

static void close_child_ends(struct command *command)
{
    for (size_t i = 0; i < CHILD_FDS; i++)
        close_slot(&command->fds[i]);
}

static void move_on(struct command *command)
{
    close_child_ends(command);
    if (command->current == 0 && command->feed)
        feed_start(command->feed);
    add_tap(command, STREAM_STDERR(command->current), &command->errors);
    if (++command->current == command->spec.stage_count)
        add_tap(command, STREAM_STDOUT, &command->output);
    command->fds[STDIN_FILENO] = command->output;
    command->output = 0;
    set_paused(command, command->paused);
}

static void end_starting(struct command *command, const char *reason)
{
    for (; command->current < command->spec.stage_count; command->current++)
        if (stage_state(command->stages[command->current]) == STAGE_NEW)
            stage_refuse(command->stages[command->current], reason);
    close_child_ends(command);
    close_slot(&command->output);
    close_slot(&command->errors);
    login_free(command->login);
    command->login = NULL;
}

static void start_stages(struct command *command)
{
    const char *reason = "";
    while (command->current < command->spec.stage_count) {
        struct stage *stage = command->stages[command->current];
        if (stage_state(stage) == STAGE_NEW)
            start_current(command);
        if (stage_state(stage) == STAGE_STARTING)
            return;
        if (stage_state(stage) == STAGE_REFUSED) {
            reason = stage_refusal(stage);
            wake(command);
            break;
        }
        move_on(command);
    }
    end_starting(command, reason);
}

static void pass_early_errors(struct command *command)
{
    while (command->errors_passed < command->current) {
        size_t index = command->errors_passed++;
        const struct buf *errors = stage_early_errors(command->stages[index]);
        if (errors->len > 0)
            on_output(command, STREAM_STDERR(index), errors->data, errors->len);
    }
}

/* The earlier stages ran, so the reason stands where a shell would put it. */
static void tell_of_later_refusal(struct command *command)
{
    size_t index = 0;
    while (index < command->spec.stage_count && stage_state(command->stages[index]) != STAGE_REFUSED)
        index++;
    if (index == 0 || index == command->spec.stage_count)
        return;
    char *line = xasprintf("%s\n", stage_refusal(command->stages[index]));
    on_output(command, STREAM_STDERR(index), line, strlen(line));
    free(line);
}

static void finish(struct command *command, enum outcome outcome)
{
    struct command_end end = {.outcome = outcome, .stage_count = command->spec.stage_count};
    for (size_t i = 0; i <= end.stage_count; i++)
        if (command->taps[i])
            tap_drain(command->taps[i]);
    if (end.stage_count == 1 && !command->has_printed)
        stage_settle(command->stages[0]);
    else
        tell_of_later_refusal(command);
    for (size_t i = end.stage_count; i-- > 0;) {
        end.stages[i] = stage_status(command->stages[i]);
        if (stage_state(command->stages[i]) == STAGE_REFUSED)
            problem_set(&end.problem, "%s", stage_refusal(command->stages[i]));
    }
    if (stage_state(command->stages[0]) == STAGE_REFUSED)
        end.outcome = OUTCOME_NOT_STARTED;
    else if (outcome == OUTCOME_LOST)
        problem_set(&end.problem,
                    "some of its processes could not be killed, and may still run; look for them "
                    "with ps, and end them with a privileged kill");
    command->over = true;
    event_del(command->turn);
    set_paused(command, true);
    feed_free(command->feed);
    command->feed = NULL;
    command->spec.ended(command->spec.arg, &end);
}

static void apply_force(struct command *command, enum force force)
{
    command->force = force;
    for (size_t i = 0; i < command->spec.stage_count; i++)
        stage_kill(command->stages[i], force);
}

static void go_on_killing(struct command *command)
{
    int64_t elapsed = now_ms() - command->killed_at;
    bool gone = true;
    for (size_t i = 0; i < command->spec.stage_count; i++)
        gone &= stage_is_gone(command->stages[i]);
    if (gone || (elapsed >= KILL_LOST_MS && command->force == FORCE_LAST)) {
        finish(command, gone ? OUTCOME_KILLED : OUTCOME_LOST);
        return;
    }
    if (command->force == FORCE_ASK && elapsed >= KILL_INSIST_MS)
        apply_force(command, FORCE_INSIST);
    else if (command->force == FORCE_INSIST && elapsed >= KILL_LAST_MS)
        apply_force(command, FORCE_LAST);
    timer_start(command->turn, KILL_LOOK_MS);
}

static void finish_if_done(struct command *command)
{
    bool drained = true;
    for (size_t i = 0; i < command->spec.stage_count; i++)
        if (stage_state(command->stages[i]) < STAGE_EXITED)
            return;
    for (size_t i = 0; i <= command->spec.stage_count; i++)
        drained &= !command->taps[i] || !tap_is_open(command->taps[i]);
    if (!drained && command->exited_at == 0)
        command->exited_at = now_ms();
    if (drained || now_ms() - command->exited_at >= LINGER_MS)
        finish(command, OUTCOME_OK);
    else
        timer_start(command->turn, LINGER_MS);
}

static void on_turn(evutil_socket_t, short, void *arg)
{
    struct command *command = arg;
    if (command->login)
        start_stages(command);
    pass_early_errors(command);
    if (command->killed_at != 0)
        go_on_killing(command);
    else
        finish_if_done(command);
}

struct command *command_start(struct task *task, const struct command_spec *spec)
{
    struct command *command = xcalloc(1, sizeof(*command));
    command->task = task;
    command->spec = *spec;
    command->fds[STDIN_FILENO] = MAX(spec->input_descriptor, 0);
    command->turn = allocated(evtimer_new(task_base(task), on_turn, command));
    command->login = login_new(task, on_replied, command);
    for (size_t i = 0; i < spec->stage_count; i++)
        command->stages[i] = stage_new(task, &spec->stages[i], wake, command);
    for (size_t i = 1; i < spec->stage_count; i++)
        if (stage_state(command->stages[i]) == STAGE_REFUSED)
            stage_refuse(command->stages[0], stage_refusal(command->stages[i]));
    start_stages(command);
    return command;
}

void command_write(struct command *command, const char *data, size_t length)
{
    if (command->feed)
        feed_add(command->feed, data, length);
}

void command_lend(struct command *command, struct text text)
{
    if (command->feed)
        feed_lend(command->feed, text);
}

void command_close_input(struct command *command)
{
    if (command->feed)
        feed_finish(command->feed);
}

void command_resume(struct command *command)
{
    if (!command->over)
        set_paused(command, false);
}

void command_kill(struct command *command)
{
    if (command->over || command->killed_at != 0)
        return;
    command->killed_at = now_ms();
    apply_force(command, FORCE_ASK);
    wake(command);
}

void command_free(struct command *command)
{
    if (!command)
        return;
    for (size_t i = 0; i < command->spec.stage_count; i++)
        stage_free(command->stages[i]);
    for (size_t i = 0; i <= command->spec.stage_count; i++)
        tap_free(command->taps[i]);
    command->current = command->spec.stage_count;
    end_starting(command, "");
    feed_free(command->feed);
    event_free(command->turn);
    free(command);
}
