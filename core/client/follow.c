#include "core/client/follow.h"

#include "core/base/clock.h"
#include "core/client/printout.h"
#include "core/client/reply.h"
#include "core/client/report.h"
#include "core/client/source.h"
#include "core/client/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLD_SIZE (4 * MIB)
#define CANCEL_MS 30000
#define UNREAD_MS 1000 /* how long a command may take to end once nobody reads its output */
#define TICK_MS 250    /* bounds the delay for a signal that comes just before poll */
#define CLEAR_LINE "\r\033[K"

struct follower {
    struct connection *connection;
    json_object *request;
    const char *job;
    struct outlet out, err;
    bool progress_drawn, output_seen, pipe_widened, cancelled;
    struct tail tail;
    int64_t deadline; /* 0: the router's own limits hold */
};

/* A handler has nowhere else to write, and signalfd would not interrupt a write to a stalled reader. */
static volatile sig_atomic_t interrupts;

static void count_interrupt(int)
{
    interrupts++;
}

static void clear_progress(struct follower *follower)
{
    if (follower->progress_drawn)
        outlet_write(&follower->err, CLEAR_LINE, strlen(CLEAR_LINE));
    follower->progress_drawn = false;
}

static void draw_progress(struct follower *follower, json_object *event)
{
    if (follower->output_seen || !follower->err.is_terminal)
        return;
    struct buf line = {};
    buf_puts(&line, CLEAR_LINE "fleetgate: ");
    report_progress(&line, event);
    outlet_flush(&follower->err, &line);
    follower->progress_drawn = true;
}

static void pass_output(struct follower *follower, const struct arrival *arrival)
{
    clear_progress(follower);
    follower->output_seen = true;
    if (arrival->length >= 16 * KIB && !follower->pipe_widened) {
        if (fcntl(STDOUT_FILENO, F_SETPIPE_SZ, (int)MIB) > 0) /* fewer switches to the reader */
            connection_shortcut(follower->connection, STDOUT_FILENO);
        follower->pipe_widened = true;
    }
    outlet_pass(arrival->of_stderr ? &follower->err : &follower->out, arrival->output, arrival->length);
    if (follower->out.error)
        connection_shortcut(follower->connection, 0);
    if (follower->out.error && !follower->deadline)
        follower->deadline = now_ms() + UNREAD_MS;
}

static void take_news(struct follower *follower, json_object *message)
{
    struct buf bytes = {};
    if (field_is(message, "event", "progress"))
        draw_progress(follower, message);
    uint64_t gap = tail_take(&follower->tail, message, &bytes);
    if (gap > 0) {
        outlet_finish(&follower->out);
        print_gap(gap);
    }
    if (bytes.len > 0)
        pass_output(follower, &(struct arrival){.output = bytes.data, .length = bytes.len});
    buf_free(&bytes);
}

static void cancel(struct follower *follower)
{
    connection_cancel_job(follower->connection, follower->job);
    follower->cancelled = true;
    follower->deadline = now_ms() + CANCEL_MS;
    clear_progress(follower);
}

/* Why to stop waiting, or NULL. */
static const char *reason_to_leave(const struct follower *follower)
{
    if (connection_failure(follower->connection))
        return connection_failure(follower->connection);
    if (interrupts > 1)
        return "interrupted again";
    if (!follower->deadline || now_ms() < follower->deadline)
        return NULL;
    return follower->cancelled ? CONSOLE_SILENT : "the output can no longer be written";
}

static json_object *await_end(struct follower *follower)
{
    for (;;) {
        for (struct arrival got; connection_next(follower->connection, &got); json_object_put(got.message)) {
            if (!got.message)
                pass_output(follower, &got);
            else if (reply_answers(got.message, field_text(follower->request, "id")))
                return got.message;
            else
                take_news(follower, got.message);
        }
        if (interrupts > 0 && !follower->cancelled)
            cancel(follower);
        if (reason_to_leave(follower))
            return NULL;
        tail_ask(&follower->tail, follower->connection, follower->job);
        struct pollfd ready = connection_pollfd(follower->connection);
        if (poll(&ready, 1, TICK_MS) > 0)
            connection_transfer(follower->connection, ready.revents);
    }
}

static int print_result(struct follower *follower, json_object *reply, bool as_json, enum showing showing)
{
    struct tally tally = reply_tally(reply);
    bool folded = field_item(reply, "groups", 0) != NULL;
    bool as_report = folded && (showing == SHOW_REPORT || tally.total > 1);
    bool cancels = field_is(follower->request, "action", "cancel");
    bool complete = true;
    if (as_json) {
        size_t length = 0;
        const char *line = js_print(reply, &length);
        outlet_pass(&follower->out, line, length);
        outlet_pass(&follower->out, "\n", 1);
    } else if (as_report) {
        struct buf opening = {};
        if (cancels)
            report_cancellation(&opening, reply);
        outlet_flush(&follower->out, &opening);
        complete = print_folded(follower->connection, reply, &follower->out);
    } else if (folded && !js_bool(reply, "streamed")) {
        complete = print_bare_output(follower->connection, reply, &follower->out, &follower->err,
                                     follower->tail.shown);
    }
    outlet_finish(&follower->out);
    outlet_finish(&follower->err);
    print_notes(reply);
    if (!as_report && !as_json)
        print_step_remarks(reply);
    /* A person who has just read the report needs no second telling. */
    if (!as_report || !(cancels || follower->out.is_terminal))
        print_cause(reply);
    print_next_step(reply);

    if (follower->out.error && follower->out.error != EPIPE && follower->out.error != EINTR) {
        complain("cannot write the output: %s", strerror(follower->out.error));
        complete = false;
    }
    int status = tally_exit_status(&tally);
    if (cancels && tally.outcomes[OUTCOME_INVALID] == 0)
        status = tally.outcomes[OUTCOME_LOST] > 0 ? EXIT_END_UNKNOWN : 0;
    return status == 0 && !complete ? EXIT_FAILURE : status;
}

static int follow(struct follower *follower, bool as_json, enum showing showing)
{
    signal(SIGPIPE, SIG_IGN);
    follower->out.interrupted = follower->err.interrupted = &interrupts;
    if (field_is(follower->request, "action", "exec"))
        sigaction(SIGINT, &(struct sigaction){.sa_handler = count_interrupt}, NULL);
    json_object *reply = await_end(follower);
    signal(SIGINT, SIG_DFL);
    clear_progress(follower);
    if (!reply) {
        outlet_finish(&follower->out);
        outlet_finish(&follower->err);
        complain("%s. If the job has started, it may still run; `fleetgate cancel` kills it",
                 reason_to_leave(follower));
        print_wait_command(follower->job);
        return EXIT_END_UNKNOWN;
    }
    int status = print_result(follower, reply, as_json, showing);
    json_object_put(reply);
    return status;
}

static bool send_request(struct follower *follower, const char *socket_option, struct problem *problem)
{
    struct source_file *source = NULL;
    bool good = source_open(follower->request, &source, problem) &&
                (follower->connection = connection_open(socket_option, problem));
    for (bool done = !source; good && !done;)
        good = source_hash_some(source, &done, problem);
    good =
        good && connection_send(follower->connection, follower->request, source_descriptor(source), problem);
    source_close(source);
    return good;
}

/* So that a script which asked for JSON gets JSON. */
static json_object *unsent_reply(json_object *request, const char *message)
{
    json_object *reply = js_object();
    js_set_string(reply, "id", field_text(request, "id"));
    js_set_string(reply, "status", outcome_status(OUTCOME_NOT_STARTED));
    js_set_string(reply, "cause", outcome_cause(OUTCOME_NOT_STARTED));
    js_set_string(reply, "message", message);
    return reply;
}

int follow_request(const struct invocation *invocation, json_object *request, enum showing showing)
{
    struct follower follower = {
        .request = request,
        .job = field_text(request, js_string(request, "job") ? "job" : "id"),
        .out = outlet_on(STDOUT_FILENO),
        .err = outlet_on(STDERR_FILENO),
    };
    bool as_json = option_given(invocation, "json");
    json_object *form = js_set(request, "reply", js_object());
    follower.tail.wanted = !as_json && field_is(request, "action", "wait");
    js_set_bool(form, "progress", follower.err.is_terminal || follower.tail.wanted);
    if (!as_json) {
        js_set_int(form, "fold", FOLD_SIZE);
        js_set_bool(form, "stream", showing == SHOW_OUTPUT);
    }

    int status = EXIT_NOTHING_RAN;
    struct problem problem;
    if (send_request(&follower, option_text(invocation, "socket"), &problem)) {
        status = follow(&follower, as_json, showing);
    } else if (as_json) {
        json_object *reply = unsent_reply(request, problem.text);
        print_result(&follower, reply, as_json, showing);
        json_object_put(reply);
    } else {
        complain("%s", problem.text);
    }
    connection_close(follower.connection);
    json_object_put(request);
    return status;
}
