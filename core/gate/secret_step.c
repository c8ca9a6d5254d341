#include "core/gate/secret_step.h"

#include "core/base/broker_protocol.h"
#include "core/base/files.h"
#include "core/base/packet.h"
#include "core/base/text.h"
#include "core/gate/command_step.h"
#include "core/gate/descriptors.h"
#include "core/gate/programs.h"
#include "core/gate/task_host.h"
#include "hostsdb/allowlist.h"
#include "hostsdb/broker_file.h"
#include "hostsdb/root_owned.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define COMPLAINT_LIMIT 600

static_assert(SECRET_LIMIT + 1 <= BROKER_PACKET_LIMIT, "a secret and its newline fit one packet");

/* sudo and pkexec close descriptor 3, so a fixed script opens it from the input. It parses no argument. */
#define SECRET_TO_FD "exec \"$@\" 3<&0 </dev/null"
#define FIRST_LINE_TO_FD                                                                                     \
    "unset s; IFS= read -r s; exec 4<&0; printf '%s\\n' \"$s\" | exec \"$@\" 3<&0 <&4 4<&-"

struct secret_step {
    struct task *task;
    struct command *command;
    struct launch stages[STEP_MOST_STAGES];
    struct strlist argv; /* of the first stage, if a broker or a shell stands before it */

    bool brokered;
    struct event *broker; /* its socket, for as long as it may speak */
    bool handed_over;
    struct buf complaint; /* what sudo and the broker said before that */
    int failure;          /* the errno that kept the command from starting */
    bool cancelled;
};

static bool needs_broker(const struct runtime *runtime, const struct step *step)
{
    return !step->privileged && !runtime->rules.login_is_root;
}

/* sudo holds the broker's socket, so it must be root's own too. */
static char *find_broker(struct problem *problem)
{
    char *sudo = program_find("sudo");
    char *real = sudo ? root_owned_path(sudo, problem) : NULL;
    if (!sudo)
        problem_set(problem, "the broker needs sudo, which is not installed on this host; install it");
    else if (!real)
        problem_set(problem, "sudo cannot be trusted with a secret: %s", problem->text);
    char *broker = real ? broker_find(problem) : NULL;
    free(real);
    free(sudo);
    return broker;
}

/* A later stage, another HOME or another account's processes would see more than the list's line tells. */
static bool is_as_listed(const struct step *step)
{
    for (size_t i = 0; i < step->env.count; i++)
        if (text_starts_with(step->env.items[i], "HOME="))
            return false;
    return step->stage_count == 1 && (!step->run_as || strcmp(step->run_as, "root") == 0);
}

/* `program` is NULL if it does not exist yet. */
static bool check_step(const struct runtime *runtime, const struct step *step, const char *program,
                       struct offer *offer, struct problem *problem)
{
    if (step->run_as && strcmp(step->run_as, runtime->user) == 0 && !runtime->rules.login_is_root)
        return fail(problem,
                    "%s is the login user, whose other processes could read the secret; send "
                    "\"privileged\": false in place of \"run_as\", so that it goes through the broker",
                    step->run_as);
    if (needs_broker(runtime, step)) {
        char *broker = find_broker(problem);
        if (!broker)
            return false;
        free(broker);
    }
    struct allowlist *list = allowlist_load(problem);
    if (!list)
        return false;
    struct problem only_a_warning;
    char *real = program ? root_owned_path(program, &only_a_warning) : NULL;
    offer->allowlisted = real && is_as_listed(step) && allowlist_matches(list, real, &step->stages[0]);
    free(real);
    allowlist_free(list);
    return true;
}

bool secret_step_check(const struct runtime *runtime, const struct request_fields *fields, size_t first_step,
                       struct offer *offer, struct problem *problem)
{
    for (size_t i = first_step; i < fields->step_count; i++) {
        const struct step *step = &fields->steps[i];
        if (step->kind == STEP_COMMAND && step->takes_secret)
            return check_step(runtime, step, offer_programs_of(offer, fields, i)->path, offer, problem);
    }
    return true;
}

/* One packet: the secret as a typed line, and for descriptor 3 the command's own input. */
static bool hand_over(const struct secret_step *state, int socket)
{
    const struct secret *secret = task_secret(state->task);
    const struct text *input = &task_step(state->task)->input;
    struct iovec parts[] = {{(char *)secret->data, secret->len}, {(char *)"\n", 1}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    bool with_input = task_request(state->task)->secret_on_fd;
    int fd = with_input ? sealed_input(input->data, input->len) : -1;
    bool sent = (fd >= 0 || !with_input) && packet_send(socket, packet, fd, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
    close_slot(&fd);
    return sent;
}

static void on_broker(evutil_socket_t socket, short, void *arg)
{
    struct secret_step *state = arg;
    unsigned char words[2] = {};
    ssize_t got = recv(socket, words, sizeof(words), MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return;
    if (words[0] == BROKER_READY && !state->handed_over && !state->cancelled) {
        state->handed_over = hand_over(state, socket);
        if (state->handed_over)
            return;
        state->failure = errno;
    } else if (words[0] == BROKER_FAILED) {
        state->failure = words[1];
    }
    close_watched(&state->broker);
}

static bool on_output(void *arg, unsigned stream, const char *data, size_t length)
{
    struct secret_step *state = arg;
    if (!state->brokered || state->handed_over || stream != STREAM_STDERR(0))
        return task_output(state->task, stream, data, length);
    buf_add(&state->complaint, data, MIN(length, COMPLAINT_LIMIT - state->complaint.len));
    return true;
}

static void explain_no_start(const struct secret_step *state, struct command_end *end)
{
    const char *complaint = buf_text(&state->complaint);
    struct problem ignored;
    if (state->failure != 0)
        problem_set(&end->problem, "cannot run %.700s: %s", task_program(state->task, 0, &ignored),
                    strerror(state->failure));
    else if (state->cancelled)
        problem_set(&end->problem, "it was cancelled before it started");
    else if (end->outcome != OUTCOME_NOT_STARTED)
        problem_set(&end->problem, "the broker did not start the command: %.*s",
                    (int)strcspn(complaint, "\n"), complaint[0] ? complaint : "it ended without a word");
    else if (text_starts_with(end->problem.text, "sudo"))
        problem_set(&end->problem, "%.700s. If the broker's sudoers rule is missing, " BROKER_HOW_TO_INSTALL,
                    end->problem.text);
    /* Later stages start as soon as sudo has passed. */
    if (end->stage_count == 1 && end->outcome != OUTCOME_LOST)
        end->outcome = OUTCOME_NOT_STARTED;
}

static void on_ended(void *arg, const struct command_end *end)
{
    struct secret_step *state = arg;
    struct command_end judged = *end;
    if (state->broker && state->handed_over)
        on_broker(event_get_fd(state->broker), EV_READ, state);
    close_watched(&state->broker);
    if (state->brokered && (!state->handed_over || state->failure != 0))
        explain_no_start(state, &judged);
    command_step_end(state->task, &judged);
}

/* Makes the first stage's command the last arguments of what is in state->argv. */
static void wrap_first_stage(struct secret_step *state, enum rights rights)
{
    struct launch *first = &state->stages[0];
    strlist_add(&state->argv, first->path);
    strlist_add_all(&state->argv, first->argv + 1);
    *first = (struct launch){.path = state->argv.items[0], .argv = state->argv.items, .rights = rights};
}

static void start_brokered(struct secret_step *state, struct command_spec *spec)
{
    struct problem problem;
    int ends[2];
    char *broker = find_broker(&problem);
    if (broker && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        problem_set(&problem, "cannot make a socket for the broker: %s", strerror(errno));
        replace_string(&broker, NULL);
    }
    if (!broker) {
        task_not_started(state->task, problem.text);
        return;
    }
    strlist_adopt(&state->argv, broker);
    strlist_add(&state->argv, BROKER_PROTOCOL);
    strlist_add(&state->argv, task_request(state->task)->secret_on_fd ? "fd" : "stdin");
    /* Of two values for one name, the broker keeps the later. */
    strlist_add_all(&state->argv, task_runtime(state->task)->environment.items);
    strlist_add_all(&state->argv, task_step(state->task)->env.items);
    wrap_first_stage(state, RIGHTS_OF_BROKER);

    state->brokered = true;
    state->broker = watch_readable(task_base(state->task), ends[0], on_broker, state);
    spec->input = (struct text){};
    spec->input_descriptor = ends[1];
    state->command = command_start(state->task, spec);
}

static void start_privileged(struct secret_step *state, struct command_spec *spec)
{
    const struct secret *secret = task_secret(state->task);
    const struct text input = spec->input;
    if (task_request(state->task)->secret_on_fd) {
        strlist_add(&state->argv, "/bin/sh");
        strlist_add(&state->argv, "-c");
        strlist_add(&state->argv, input.len > 0 ? FIRST_LINE_TO_FD : SECRET_TO_FD);
        strlist_add(&state->argv, "sh");
        wrap_first_stage(state, RIGHTS_OF_STEP);
    }
    spec->input = (struct text){secret->data, secret->len};
    spec->more_input = true;
    state->command = command_start(state->task, spec);
    command_write(state->command, "\n", 1);
    if (input.len > 0)
        command_write(state->command, input.data, input.len);
    command_close_input(state->command);
}

static void *start(struct task *task)
{
    struct secret_step *state = xcalloc(1, sizeof(*state));
    struct command_spec spec;
    state->task = task;
    if (!command_step_plan(task, state->stages, &spec))
        return state;
    spec.output = on_output;
    spec.ended = on_ended;
    spec.arg = state;
    if (needs_broker(task_runtime(task), task_step(task)))
        start_brokered(state, &spec);
    else
        start_privileged(state, &spec);
    return state;
}

static void cancel(void *arg)
{
    struct secret_step *state = arg;
    state->cancelled = true;
    command_kill(state->command);
}

static void resume(void *state)
{
    command_resume(((struct secret_step *)state)->command);
}

static void free_state(void *arg)
{
    struct secret_step *state = arg;
    command_free(state->command);
    close_watched(&state->broker);
    strlist_free(&state->argv);
    buf_free(&state->complaint);
    free(state);
}

const struct step_driver secret_driver = {
    .start = start, .cancel = cancel, .resume = resume, .free = free_state};
