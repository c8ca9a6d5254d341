#include "core/gate/execution.h"

#include "core/gate/asking.h"
#include "core/gate/command_step.h"
#include "core/gate/file_steps.h"
#include "core/gate/forwarding.h"
#include "core/gate/journal.h"
#include "core/gate/mask.h"
#include "core/gate/programs.h"
#include "core/gate/secret_step.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

struct task {
    struct execution *execution;
    size_t index;
    const struct step *step;
    struct program *programs;
    const struct step_driver *driver;
    void *state;
    struct mask *masks[STEP_MOST_STREAMS];
    bool paused;
    bool wants_data;
    uint64_t data_credit;

    bool ended;
    enum outcome outcome; /* ok, not_started or lost */
    struct step_end end;
    struct problem reason;
};

struct execution {
    struct runtime *runtime;
    struct approved approved;
    const struct request_fields *fields;
    struct report *report;
    struct asking *asking;
    struct forwarding *forwarding;
    void (*finished)(void *arg);
    void *arg;

    struct task task;
    struct event *turn;
    struct event *deadline;
    int64_t started_at;
    bool cancelled;
    struct problem why_cancelled;
    bool something_ran;
    bool lost_first_link;
    int exit_code; /* of the last step that failed */
};

void approved_free(struct approved *approved)
{
    request_free(approved->order.request);
    offer_free(&approved->offer);
    secret_free(approved->secret);
    *approved = (struct approved){};
}

static void end_task(struct task *task, enum outcome outcome, const char *reason)
{
    if (task->ended)
        return;
    task->ended = true;
    task->outcome = outcome;
    problem_set(&task->reason, "%s", reason);
    event_active(task->execution->turn, 0, 0);
}

void task_end(struct task *task, const struct step_end *end)
{
    if (task->ended)
        return;
    task->end = step_end_copy(end);
    end_task(task, OUTCOME_OK, "");
}

void task_not_started(struct task *task, const char *reason)
{
    end_task(task, OUTCOME_NOT_STARTED, reason);
}

void task_lost(struct task *task, const char *reason)
{
    end_task(task, OUTCOME_LOST, reason);
}

const struct step *task_step(const struct task *task)
{
    return task->step;
}

const struct request_fields *task_request(const struct task *task)
{
    return task->execution->fields;
}

struct runtime *task_runtime(const struct task *task)
{
    return task->execution->runtime;
}

struct event_base *task_base(const struct task *task)
{
    return task->execution->runtime->base;
}

const struct secret *task_secret(const struct task *task)
{
    return task->step->takes_secret ? task->execution->approved.secret : NULL;
}

struct forwarding *task_forwarding(const struct task *task)
{
    return task->execution->forwarding;
}

const char *task_program(struct task *task, size_t index, struct problem *problem)
{
    struct program *program = &task->programs[index];
    if (program->path)
        return program->path;
    program->path = program_resolve(task->step, step_command(task->step, index)->items[0], problem);
    if (program->path && !program->writable && program_needs_warning(task->step, program->path)) {
        problem_set(problem,
                    "the login user can overwrite %.600s, and the prompt could not say so; send this step "
                    "again, as a request of its own",
                    program->path);
        replace_string(&program->path, NULL);
    }
    return program->path;
}

bool task_output(struct task *task, unsigned stream, const char *data, size_t length)
{
    struct execution *execution = task->execution;
    struct buf masked = {};
    if (execution->approved.secret) {
        if (!task->masks[stream])
            task->masks[stream] = mask_new(execution->approved.secret);
        mask_feed(task->masks[stream], data, length, &masked);
        data = masked.data;
        length = masked.len;
    }
    report_output(execution->report, task->index, stream, data, length);
    buf_free(&masked);
    task->paused |= !report_has_room(execution->report);
    return !task->paused;
}

static void fail_data(struct task *task)
{
    bool wanted = task->wants_data && !task->ended;
    task->wants_data = false;
    if (wanted)
        task->driver->data_failed(task->state);
}

void task_credit(struct task *task, uint64_t bytes)
{
    struct execution *execution = task->execution;
    task->wants_data = true;
    task->data_credit += bytes;
    if (execution->lost_first_link)
        event_active(execution->turn, 0, 0);
    else
        frame_write_count(peer_output(report_link(execution->report)),
                          (struct frame){.type = FRAME_CREDIT, .job = report_number(execution->report)},
                          bytes);
}

bool task_ask(struct task *task, const struct question *question, reply_handler *handler, void *arg)
{
    struct execution *execution = task->execution;
    bool abandoned = !report_link(execution->report) && !execution->something_ran;
    return !execution->cancelled && !abandoned && !report_is_released(execution->report) &&
           asking_ask(execution->asking, question, handler, arg);
}

void task_stop_asking(struct task *task)
{
    asking_stop(task->execution->asking);
}

void task_authenticated(struct task *task)
{
    asking_accepted(task->execution->asking);
}

static const struct step_driver *driver_for(const struct step *step)
{
    if (step->file.path)
        return step->kind == STEP_READ ? &file_read_driver : &file_change_driver;
    if (step->kind == STEP_COMMAND && step->takes_secret)
        return &secret_driver;
    return &command_driver;
}

static void start_step(struct execution *execution, size_t index)
{
    struct task *task = &execution->task;
    const struct step *step = &execution->fields->steps[index];
    struct program *programs = offer_programs_of(&execution->approved.offer, execution->fields, index);
    *task = (struct task){.execution = execution, .index = index, .step = step, .programs = programs};

    struct problem problem;
    struct peer *link = report_link(execution->report);
    if (execution->fields->forward_agent && !execution->forwarding && link &&
        !(execution->forwarding =
              forwarding_new(task_base(task), link, report_number(execution->report), &problem))) {
        task_not_started(task, problem.text);
        return;
    }
    if (step->kind == STEP_REBOOT) {
        report_foresee_reboot(execution->report, index);
        journal_flush(execution->runtime->journal);
    }
    task->driver = driver_for(step);
    task->state = task->driver->start(task);
}

/* Lets go of the step's driver, and of the output that its masks held back. */
static void close_task(struct task *task)
{
    if (task->driver)
        task->driver->free(task->state);
    task->driver = NULL;
    for (unsigned stream = 0; stream < STEP_MOST_STREAMS; stream++) {
        if (!task->masks[stream])
            continue;
        struct buf rest = {};
        mask_finish(task->masks[stream], &rest);
        mask_free(task->masks[stream]);
        task->masks[stream] = NULL;
        report_output(task->execution->report, task->index, stream, rest.data, rest.len);
        buf_free(&rest);
    }
    if (task->execution->forwarding)
        forwarding_end_step(task->execution->forwarding);
}

static void finish(struct execution *execution, enum outcome outcome, const char *message, bool rebooting)
{
    struct result result = {.outcome = outcome, .rebooting = rebooting};
    problem_set(&result.message, "%s", message);
    forwarding_free(execution->forwarding);
    execution->forwarding = NULL;
    report_result(execution->report, &result);
    journal_write(execution->runtime->journal, execution->approved.order.token,
                  "result=%s exit_code=%d%s%s%s", outcome_name(outcome), execution->exit_code,
                  rebooting ? " rebooting" : "", message[0] ? " message=" : "", message);
    execution->finished(execution->arg);
}

/* The shutdown may kill `reboot` before it can exit. */
static bool began_reboot(const struct execution *execution)
{
    const struct task *task = &execution->task;
    const struct stage_end *end = &task->end.stages[0];
    bool shut_down = end->signal == SIGTERM || end->signal == SIGKILL || end->signal == SIGHUP;
    return task->step->kind == STEP_REBOOT && task->outcome == OUTCOME_OK &&
           (end->exit_code == 0 || (shut_down && !execution->cancelled));
}

static void conclude_step(struct execution *execution)
{
    struct task *task = &execution->task;
    bool last = task->index + 1 == execution->fields->step_count;
    /* Going on after a failed authentication would only ask again. */
    bool halted = execution->cancelled || asking_is_unsettled(execution->asking);
    bool rebooting = began_reboot(execution);
    if (rebooting)
        task->end.stages[0] = (struct stage_end){};
    else
        report_unspool(execution->report);

    if (task->outcome == OUTCOME_LOST) {
        finish(execution, OUTCOME_LOST, task->reason.text, false);
        return;
    }
    if (task->outcome == OUTCOME_NOT_STARTED && execution->cancelled && execution->something_ran) {
        finish(execution, OUTCOME_KILLED, execution->why_cancelled.text, false);
        return;
    }
    if (task->outcome == OUTCOME_NOT_STARTED && (!task->step->keep_going || halted || last)) {
        finish(execution, OUTCOME_NOT_STARTED, task->reason.text, false);
        return;
    }
    if (task->outcome == OUTCOME_NOT_STARTED)
        task->end = step_end_not_started(step_result_stages(task->step), task->reason.text);
    execution->something_ran |= task->outcome == OUTCOME_OK;
    int exit_code = pipeline_exit_code(task->end.stages, task->end.stage_count);
    execution->exit_code = exit_code != 0 ? exit_code : execution->exit_code;
    report_step_end(execution->report, task->index, &task->end);
    step_end_free(&task->end);

    if (execution->cancelled && !rebooting)
        finish(execution, OUTCOME_KILLED, execution->why_cancelled.text, false);
    else if (rebooting || last || halted || (exit_code != 0 && !task->step->keep_going))
        finish(execution, OUTCOME_OK, "", rebooting);
    else
        start_step(execution, task->index + 1);
}

static void on_turn(evutil_socket_t, short, void *arg)
{
    struct execution *execution = arg;
    if (execution->task.ended) {
        close_task(&execution->task);
        conclude_step(execution);
    } else if (execution->lost_first_link) {
        fail_data(&execution->task);
    }
}

static void cancel(struct execution *execution, const char *why)
{
    if (execution->cancelled)
        return;
    execution->cancelled = true;
    problem_set(&execution->why_cancelled, "%s", why);
    timer_start(execution->deadline, TASK_CANCEL_MS);
    if (!execution->task.ended)
        execution->task.driver->cancel(execution->task.state);
}

/* The time that the operator takes to type a password is not the command's. */
static void on_deadline(evutil_socket_t, short, void *arg)
{
    struct execution *execution = arg;
    unsigned limit = execution->fields->time_limit;
    int64_t left =
        execution->started_at + (int64_t)limit * 1000 + asking_waited_ms(execution->asking) - now_ms();
    struct problem why;
    problem_set(&why, "killed at its time limit of %u s; raise time_limit if it needs longer", limit);
    if (execution->cancelled)
        task_lost(&execution->task, "it did not end when it was cancelled, and may still run");
    else if (left > 0)
        timer_start(execution->deadline, asking_is_open(execution->asking) ? MAX(left, 500) : left);
    else
        cancel(execution, why.text);
}

struct execution *execution_start(struct runtime *runtime, struct approved approved, struct report *report,
                                  void (*finished)(void *arg), void *arg)
{
    struct execution *execution = xcalloc(1, sizeof(*execution));
    execution->runtime = runtime;
    execution->approved = approved;
    execution->fields = request_fields(approved.order.request);
    execution->report = report;
    execution->asking = asking_new(runtime, report);
    execution->finished = finished;
    execution->arg = arg;
    execution->turn = allocated(evtimer_new(runtime->base, on_turn, execution));
    execution->deadline = allocated(evtimer_new(runtime->base, on_deadline, execution));
    execution->started_at = now_ms();
    timer_start(execution->deadline, (int64_t)execution->fields->time_limit * 1000);
    start_step(execution, approved.order.first_step);
    return execution;
}

void execution_free(struct execution *execution)
{
    step_end_free(&execution->task.end);
    asking_free(execution->asking);
    event_free(execution->turn);
    event_free(execution->deadline);
    approved_free(&execution->approved);
    free(execution);
}

void execution_resume(struct execution *execution)
{
    struct task *task = &execution->task;
    if (!task->paused || task->ended || !report_has_room(execution->report))
        return;
    task->paused = false;
    if (task->driver->resume)
        task->driver->resume(task->state);
}

static void take_data(struct task *task, const struct frame *frame)
{
    if (!task->wants_data || task->ended)
        return;
    if (frame->length > task->data_credit) {
        fail_data(task);
        return;
    }
    task->data_credit -= frame->length;
    task->driver->data(task->state, frame->payload, frame->length);
}

void execution_frame(struct execution *execution, const struct frame *frame)
{
    uint64_t count = 0;
    if (frame->type == FRAME_CANCEL) {
        cancel(execution, "killed on request");
    } else if (frame->type == FRAME_PASSWORD) {
        asking_reply(execution->asking, frame);
    } else if (frame->type == FRAME_NO_PASSWORD) {
        asking_decline(execution->asking);
    } else if (frame->type == FRAME_DATA) {
        take_data(&execution->task, frame);
    } else if (frame->type == FRAME_DATA_FAILED) {
        fail_data(&execution->task);
    } else if (frame->type == FRAME_CREDIT && frame_read_count(frame, &count)) {
        report_add_credit(execution->report, count);
        execution_resume(execution);
    } else if ((frame->type == FRAME_AGENT_DATA || frame->type == FRAME_AGENT_CLOSE) &&
               execution->forwarding) {
        forwarding_frame(execution->forwarding, frame);
    }
}

void execution_detached(struct execution *execution)
{
    execution->lost_first_link = true;
    if (execution->forwarding)
        forwarding_hang_up(execution->forwarding);
    if (asking_is_open(execution->asking) &&
        (!execution->something_ran || report_is_released(execution->report)))
        asking_decline(execution->asking);
    fail_data(&execution->task);
    execution_resume(execution);
}

void execution_attached(struct execution *execution)
{
    asking_repeat(execution->asking);
}
