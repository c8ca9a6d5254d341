#include "core/gate/stage.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/gate/askpass.h"
#include "core/gate/escalation.h"
#include "core/gate/forwarding.h"
#include "core/gate/polkit.h"
#include "core/gate/task_host.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AUTHENTICATION_MS 30000
#define FIRST_LOOK_MS 2
#define SLOWEST_LOOK_MS 100
/* Where /proc hides root's processes, only silence tells that sudo has passed. PAM delays a rejection. */
#define BLIND_MS 1000
#define BLIND_AFTER_REPLY_MS 8000
#define PKEXEC_TRIES 3
#define ERRORS_LIMIT (4 * KIB)

struct stage {
    struct task *task;
    struct runtime *runtime;
    void (*changed)(void *arg);
    void *arg;
    struct plan plan;
    enum stage_state state;
    pid_t group;
    pid_t pid;    /* 0 once it is reaped */
    pid_t helper; /* the probe, or the killer */
    struct stage_end status;
    struct buf early_errors;
    struct buf noted_errors; /* one byte past ERRORS_LIMIT at most */
    struct problem refusal;

    /* While it is starting: */
    int fds[CHILD_FDS];
    int errors;
    struct login *login;
    struct event *look;
    int64_t quiet_since;
    uint64_t helper_faults; /* what sudo's child_faults owes to the askpass helpers */
    bool helper_unreaped;
    bool giving_up;
    bool may_have_run;
    bool has_pkexec_turn;
    struct polkit_agent *agent;
    unsigned tries;
};

static void on_ended(void *arg, const struct child_end *end);

static void end_start(struct stage *stage, enum stage_state state)
{
    if (stage->state == STAGE_STARTING && stage->look) {
        event_del(stage->look);
        askpass_forget(stage->runtime->askpass, stage->group);
        polkit_agent_stop(stage->agent);
        stage->agent = NULL;
        if (stage->has_pkexec_turn)
            stage->runtime->pkexec_starting = false;
        if (state != STAGE_REFUSED && !stage->may_have_run)
            login_passed(stage->login);
    }
    stage->state = state;
}

void stage_refuse(struct stage *stage, const char *reason)
{
    if (reason != stage->refusal.text)
        problem_set(&stage->refusal, "%s", reason);
    stage->status = (struct stage_end){.exit_code = 127};
    buf_free(&stage->early_errors);
    end_start(stage, STAGE_REFUSED);
}

static void read_errors(struct stage *stage)
{
    buf_truncate(&stage->early_errors, 0);
    fcntl(stage->errors, F_SETFL, O_NONBLOCK);
    read_all(stage->errors, ERRORS_LIMIT, &stage->early_errors);
}

static void word_refusal(struct stage *stage, const char *reason)
{
    struct buf words = {};
    for (const char *line = reason; *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        buf_printf(&words, "%s%.*s", words.len > 0 ? " " : "", (int)length, line);
        line += length;
    }
    problem_set(&stage->refusal, "%s did not run %.200s: %s", via_name(stage->plan.via), stage->plan.program,
                buf_text(&words));
    buf_free(&words);
}

static void refuse_in_its_words(struct stage *stage)
{
    const char *errors = buf_text(&stage->early_errors);
    /* The password was right, so the other hosts may still have it. */
    if (stage->plan.via == VIA_SUDO && refusal_follows_login(errors))
        login_passed(stage->login);
    word_refusal(stage, errors);
    stage_refuse(stage, stage->refusal.text);
}

void stage_look_again(struct stage *stage)
{
    stage->quiet_since = now_ms();
    if (stage->state == STAGE_STARTING)
        timer_start(stage->look, FIRST_LOOK_MS);
}

static void on_sudo_question(void *arg, const char *question, int reply_fd)
{
    struct stage *stage = arg;
    read_errors(stage); /* its lecture, or "Sorry, try again." */
    buf_free(&stage->early_errors);
    stage->helper_faults = process_facts(stage->pid).child_faults;
    stage->helper_unreaped = true;
    bool is_password = text_starts_with(question, SUDO_PROMPT_START);
    login_question(stage->login, question, is_password, reply_fd);
    stage_look_again(stage);
}

static void spawn(struct stage *stage)
{
    const struct plan *plan = &stage->plan;
    struct forwarding *forwarding = plan->via == VIA_NOTHING ? task_forwarding(stage->task) : NULL;
    if (forwarding)
        strlist_add(&stage->plan.environment, forwarding_variable(forwarding));
    struct child_spec spec = {
        .path = plan->path,
        .argv = plan->argv.items,
        .environment = plan->environment.items,
        .cwd = plan->cwd,
        .no_new_privs = plan->no_new_privs,
        .own_session = forwarding != NULL,
        .inspected = plan->via != VIA_NOTHING,
        .ended = on_ended,
        .arg = stage,
    };
    memcpy(spec.fds, stage->fds, sizeof(spec.fds));
    struct spawn_failure failure;
    stage->group = stage->pid = child_spawn(stage->runtime->children, &spec, &failure);
    if (stage->pid == 0) {
        problem_set(&stage->refusal,
                    failure.at_cwd ? "cannot enter the cwd %.700s: %s" : "cannot run %.700s: %s",
                    failure.at_cwd ? plan->cwd : plan->path, strerror(failure.error));
        stage_refuse(stage, stage->refusal.text);
    } else if (plan->via == VIA_NOTHING) {
        stage->state = STAGE_RUNNING;
        if (forwarding)
            forwarding_admit(forwarding, stage->pid);
    } else if (plan->via == VIA_SUDO) {
        askpass_expect(stage->runtime->askpass, stage->pid, on_sudo_question, stage);
    }
}

static void spawn_pkexec_in_turn(struct stage *stage)
{
    if (!stage->has_pkexec_turn && stage->runtime->pkexec_starting) {
        stage->quiet_since = now_ms() - SLOWEST_LOOK_MS;
        return;
    }
    stage->has_pkexec_turn = stage->runtime->pkexec_starting = true;
    if (!stage->agent || polkit_agent_is_ready(stage->agent))
        spawn(stage);
}

static void run_helper(struct stage *stage, struct strlist *argv,
                       void (*ended)(void *, const struct child_end *))
{
    struct child_spec spec = {
        .path = stage->plan.path,
        .argv = argv->items,
        .environment = stage->runtime->environment.items,
        .ended = ended,
        .arg = stage,
    };
    stage->helper = child_spawn(stage->runtime->children, &spec, &(struct spawn_failure){});
    strlist_free(argv);
}

static void stop_helper(struct stage *stage)
{
    if (stage->helper != 0) {
        kill(stage->helper, SIGKILL);
        child_forget(stage->runtime->children, stage->helper);
    }
    stage->helper = 0;
}

/* Ends a start that has not reached the command. Its zombie will tell if it did so at the last moment. */
static void give_up(struct stage *stage, const char *reason)
{
    if (stage->giving_up)
        return;
    stage->giving_up = true;
    word_refusal(stage, reason);
    stop_helper(stage);
    if (stage->pid != 0)
        kill(-stage->group, SIGKILL);
    else
        stage_refuse(stage, stage->refusal.text);
}

static bool has_passed(struct stage *stage)
{
    enum login_state login = login_state(stage->login);
    if (stage->pid == 0 || login == LOGIN_DECLINED)
        return false;
    struct process_facts facts = process_facts(stage->pid);
    if (!facts.known)
        return login != LOGIN_WAITING &&
               now_ms() - stage->quiet_since > (login == LOGIN_REPLIED ? BLIND_AFTER_REPLY_MS : BLIND_MS);
    if (stage->helper_unreaped && facts.child_faults > stage->helper_faults) {
        stage->helper_faults = facts.child_faults;
        stage->helper_unreaped = false;
    }
    return escalation_has_passed(stage->plan.via, &facts);
}

static void on_look(evutil_socket_t, short, void *arg)
{
    struct stage *stage = arg;
    if (stage->plan.via == VIA_PKEXEC && stage->pid == 0)
        spawn_pkexec_in_turn(stage);
    else if (stage->agent)
        polkit_agent_relay(stage->agent, stage->login);
    if (stage->runtime->open_questions > 0)
        stage->quiet_since = now_ms() - 2 * (int64_t)SLOWEST_LOOK_MS;
    int64_t quiet = now_ms() - stage->quiet_since;

    if (stage->state == STAGE_STARTING && has_passed(stage))
        end_start(stage, STAGE_RUNNING);
    else if (stage->state == STAGE_STARTING && stage->giving_up && stage->pid != 0)
        kill(-stage->group, SIGKILL); /* sudo and pkexec are root's for moments, and then refuse signals */
    else if (stage->state == STAGE_STARTING && login_state(stage->login) == LOGIN_DECLINED)
        give_up(stage, login_refusal(stage->login));
    else if (stage->state == STAGE_STARTING && quiet > AUTHENTICATION_MS)
        give_up(stage, "authentication hung for 30 s; check this host's PAM set-up");

    if (stage->state == STAGE_STARTING)
        timer_start(stage->look, MIN(MAX(quiet / 2, FIRST_LOOK_MS), SLOWEST_LOOK_MS));
    else
        stage->changed(stage->arg);
}

static void on_probed(void *arg, const struct child_end *end)
{
    struct stage *stage = arg;
    stage->helper = 0;
    if (end->status.exit_code == 0)
        end_start(stage, STAGE_EXITED);
    else
        refuse_in_its_words(stage);
    stage->changed(stage->arg);
}

/* pkexec needs an agent only where polkit asks, and unlike sudo it takes one try a call. */
static bool retry_pkexec(struct stage *stage)
{
    const char *errors = buf_text(&stage->early_errors);
    if (stage->agent)
        return login_state(stage->login) == LOGIN_REPLIED && strstr(errors, "Not authorized") &&
               ++stage->tries < PKEXEC_TRIES;
    if (!strstr(errors, "No authentication agent"))
        return false;
    if (!(stage->agent = polkit_agent_start(stage->runtime, &stage->refusal)))
        buf_puts(&stage->early_errors, stage->refusal.text);
    return stage->agent != NULL;
}

static void judge_end(struct stage *stage, const struct child_end *end)
{
    if (end->status.exit_code != 0)
        read_errors(stage);
    enum finding finding = escalation_judge(&stage->plan, end, buf_text(&stage->early_errors));
    if (finding == FINDING_REFUSED_UNLESS_ALLOWED) {
        struct strlist argv = {};
        plan_probe(&stage->plan, &argv);
        run_helper(stage, &argv, on_probed);
    }
    if (finding == FINDING_RAN) {
        end_start(stage, STAGE_EXITED);
    } else if (stage->helper != 0) {
        stage_look_again(stage);
    } else if (stage->plan.via == VIA_PKEXEC && !stage->giving_up && retry_pkexec(stage)) {
        buf_free(&stage->early_errors);
        stage_look_again(stage);
    } else {
        refuse_in_its_words(stage);
    }
}

static void judge_given_up(struct stage *stage, const struct child_end *end)
{
    enum login_state login = login_state(stage->login);
    bool unanswered = login == LOGIN_WAITING || login == LOGIN_DECLINED;
    stage->may_have_run = !unanswered && !escalation_was_idle(&stage->plan, end, stage->helper_faults);
    if (stage->may_have_run)
        end_start(stage, STAGE_EXITED);
    else
        stage_refuse(stage, stage->refusal.text);
}

static void on_ended(void *arg, const struct child_end *end)
{
    struct stage *stage = arg;
    enum login_state login = stage->state == STAGE_STARTING ? login_state(stage->login) : LOGIN_UNASKED;
    stage->pid = 0;
    stage->status = end->status;
    if (stage->state != STAGE_STARTING)
        stage->state = STAGE_EXITED;
    else if (stage->giving_up && end->status.signal == SIGKILL)
        judge_given_up(stage, end);
    else if (stage->plan.via == VIA_SUDO && (login == LOGIN_WAITING || login == LOGIN_DECLINED))
        stage_refuse(stage, "sudo stopped waiting for its password; send the request again");
    else
        judge_end(stage, end);
    stage_is_gone(stage); /* so that a group that has ended is never signalled */
    stage->changed(stage->arg);
}

struct stage *stage_new(struct task *task, const struct launch *launch, void (*changed)(void *arg), void *arg)
{
    struct stage *stage = xcalloc(1, sizeof(*stage));
    stage->task = task;
    stage->runtime = task_runtime(task);
    stage->changed = changed;
    stage->arg = arg;
    if (!plan_stage(&stage->plan, stage->runtime, task_step(task), launch, &stage->refusal))
        stage_refuse(stage, stage->refusal.text);
    return stage;
}

void stage_start(struct stage *stage, const int fds[CHILD_FDS], int errors, struct login *login)
{
    memcpy(stage->fds, fds, sizeof(stage->fds));
    stage->errors = errors;
    stage->login = login;
    stage->state = STAGE_STARTING;
    if (stage->plan.via != VIA_NOTHING) {
        stage->look = allocated(evtimer_new(stage->runtime->base, on_look, stage));
        stage_look_again(stage);
    }
    if (stage->plan.via == VIA_PKEXEC)
        spawn_pkexec_in_turn(stage);
    else
        spawn(stage);
}

bool stage_is_gone(struct stage *stage)
{
    if (stage->pid != 0 || stage->state == STAGE_STARTING)
        return false;
    /* EPERM means that root's are alive. A new process with the leader's pid means that none is. */
    if (stage->group != 0 && ((kill(-stage->group, 0) != 0 && errno == ESRCH) || getpgid(stage->group) >= 0))
        stage->group = 0;
    return stage->group == 0;
}

static void on_killer_ended(void *arg, const struct child_end *)
{
    ((struct stage *)arg)->helper = 0;
}

static void signal_all(const struct stage *stage, int number)
{
    if (kill(-stage->group, number) != 0 && stage->pid != 0)
        kill(stage->pid, number);
}

void stage_kill(struct stage *stage, enum force force)
{
    if (stage->state == STAGE_STARTING && has_passed(stage))
        end_start(stage, STAGE_RUNNING);
    if (stage->state == STAGE_STARTING && stage->helper == 0)
        give_up(stage, "it was cancelled before authentication ended");
    if (stage->state == STAGE_STARTING || stage->group == 0 || stage_is_gone(stage))
        return;
    if (force == FORCE_ASK) {
        signal_all(stage, SIGTERM);
        signal_all(stage, SIGCONT);
    } else if (force == FORCE_LAST || stage->plan.as_login_user) {
        signal_all(stage, SIGKILL);
    } else {
        struct strlist argv = {};
        plan_kill(&stage->plan, stage->group, &argv);
        run_helper(stage, &argv, on_killer_ended);
        /* Where sudoers or an expired ticket stops that, sudo still kills the command on this signal. */
        if (stage->plan.via == VIA_SUDO && stage->pid != 0)
            kill(stage->pid, SIGALRM);
    }
}

enum stage_state stage_state(const struct stage *stage)
{
    return stage->state;
}

bool stage_may_ask(const struct stage *stage)
{
    return stage->plan.may_ask;
}

struct stage_end stage_status(const struct stage *stage)
{
    return stage->status;
}

const char *stage_refusal(const struct stage *stage)
{
    return stage->refusal.text;
}

const struct buf *stage_early_errors(const struct stage *stage)
{
    return &stage->early_errors;
}

void stage_note_errors(struct stage *stage, const char *data, size_t length)
{
    if (stage->plan.via != VIA_NOTHING)
        buf_add(&stage->noted_errors, data, MIN(length, ERRORS_LIMIT + 1 - stage->noted_errors.len));
}

void stage_settle(struct stage *stage)
{
    const char *errors = buf_text(&stage->noted_errors);
    if (stage->state == STAGE_EXITED && stage->noted_errors.len <= ERRORS_LIMIT &&
        escalation_exec_failed(&stage->plan, stage->status.exit_code, errors)) {
        word_refusal(stage, errors);
        stage_refuse(stage, stage->refusal.text);
    }
}

void stage_free(struct stage *stage)
{
    if (stage->state == STAGE_STARTING)
        give_up(stage, "its step has ended");
    end_start(stage, STAGE_REFUSED);
    stop_helper(stage);
    child_forget(stage->runtime->children, stage->pid);
    if (stage->look)
        event_free(stage->look);
    plan_free(&stage->plan);
    buf_free(&stage->early_errors);
    buf_free(&stage->noted_errors);
    free(stage);
}
