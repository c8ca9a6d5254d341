#include "core/gate/escalation.h"

#include "core/base/text.h"
#include "core/gate/askpass.h"
#include "core/gate/programs.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ENV_PATH "/usr/bin/env"
#define ENV_OWN_FAILURE 125
/* GNU's env puts its folder before this, and that of uutils does not. */
#define CWD_REFUSED "env: cannot change directory to "
/* sudo itself always runs in English, since a step's variables come as its arguments. */
#define VARIABLES_REFUSED "sudo: sorry, you are not allowed to set the following environment variables"
#define RS_VARIABLES_REFUSED "sudo: you are not allowed to set the following environment variables"
#define SESSION_REFUSED "sudo: policy plugin failed session initialization"

static const char *const sudoers_refusals[] = {
    " is not in the sudoers file",
    " is not allowed to execute '",
    " is not allowed to run sudo on ",
    " is not authorized to run sudo",
    NULL,
};

const char *via_name(enum via via)
{
    return via == VIA_PKEXEC ? "pkexec" : "sudo";
}

static void add_environment(struct strlist *out, const struct strlist *base, const struct strlist *wanted)
{
    strlist_add_all(out, wanted->items);
    for (size_t i = 0; i < base->count; i++) {
        size_t name = strcspn(base->items[i], "=") + 1;
        bool replaced = false;
        for (size_t j = 0; j < wanted->count; j++)
            replaced |= strncmp(base->items[i], wanted->items[j], name) == 0;
        if (!replaced)
            strlist_add(out, base->items[i]);
    }
}

static enum via choose_via(const struct rules *rules, const struct step *step, enum rights rights)
{
    if (rights == RIGHTS_OF_BROKER)
        return VIA_SUDO;
    if (rights == RIGHTS_OF_USER || !step->privileged)
        return VIA_NOTHING;
    if (rules->login_is_root && (!step->run_as || strcmp(step->run_as, "root") == 0))
        return VIA_NOTHING;
    return rules->policy.use_pkexec ? VIA_PKEXEC : VIA_SUDO;
}

static bool has_closed_cwd(const struct step *step)
{
    return step->cwd && access(step->cwd, X_OK) != 0 && errno == EACCES;
}

bool step_needs_env(const struct rules *rules, const struct step *step)
{
    enum via via = choose_via(rules, step, RIGHTS_OF_STEP);
    return via != VIA_NOTHING && (has_closed_cwd(step) || (via == VIA_PKEXEC && step->env.count > 0));
}

static void add_opening(const struct plan *plan, bool may_ask, struct strlist *argv)
{
    strlist_add(argv, via_name(plan->via));
    if (plan->via == VIA_PKEXEC) {
        strlist_add(argv, "--disable-internal-agent");
        strlist_add(argv, "--keep-cwd");
    } else {
        strlist_add(argv, may_ask ? "-A" : "-n");
    }
    if (plan->run_as) {
        strlist_add(argv, plan->via == VIA_PKEXEC ? "--user" : "-u");
        strlist_add(argv, plan->run_as);
    }
}

/* For what sudo and pkexec cannot do themselves: enter a folder that is closed to us; pass on variables. */
static bool add_env_wrapper(struct plan *plan, const char *cwd, const struct strlist *variables,
                            struct problem *problem)
{
    if (strchr(plan->program, '='))
        return fail(problem,
                    "this needs env, which would take %.500s for a variable; link to it under a name "
                    "without \"=\"",
                    plan->program);
    strlist_add(&plan->argv, ENV_PATH);
    plan->env_enters_cwd = cwd != NULL;
    if (cwd) {
        strlist_add(&plan->argv, "-C");
        strlist_add(&plan->argv, cwd);
    }
    strlist_add_all(&plan->argv, variables->items);
    return true;
}

static bool plan_escalated(struct plan *plan, struct runtime *runtime, const struct step *step,
                           const struct launch *launch, struct problem *problem)
{
    static const struct strlist none = {};
    bool for_step = launch->rights == RIGHTS_OF_STEP;
    if (!(plan->path = program_find(via_name(plan->via))))
        return fail(problem, "%s is not installed on this host; install it, or send \"privileged\": false",
                    via_name(plan->via));
    plan->run_as = for_step ? step->run_as : NULL;
    add_environment(&plan->environment, &runtime->environment, &none);
    plan->may_ask =
        for_step && (plan->via == VIA_PKEXEC || askpass_add_variables(runtime->askpass, &plan->environment));
    add_opening(plan, plan->may_ask, &plan->argv);

    const struct strlist *variables = for_step ? &step->env : &none;
    if (plan->via == VIA_SUDO) {
        strlist_add_all(&plan->argv, variables->items);
        variables = &none;
    }
    plan->program_at = plan->argv.count;
    bool closed_cwd = for_step && has_closed_cwd(step);
    if (closed_cwd)
        plan->cwd = NULL;
    if ((closed_cwd || variables->count > 0) &&
        !add_env_wrapper(plan, closed_cwd ? step->cwd : NULL, variables, problem))
        return false;
    strlist_add(&plan->argv, launch->path); /* absolute, so never taken for an option or a variable */
    strlist_add_all(&plan->argv, launch->argv + 1);
    return true;
}

bool plan_stage(struct plan *plan, struct runtime *runtime, const struct step *step,
                const struct launch *launch, struct problem *problem)
{
    *plan = (struct plan){
        .via = choose_via(&runtime->rules, step, launch->rights),
        .program = xstrdup(launch->path),
        .cwd = step->cwd,
    };
    plan->as_login_user = plan->via == VIA_NOTHING || launch->rights == RIGHTS_OF_BROKER;
    if (plan->via != VIA_NOTHING)
        return plan_escalated(plan, runtime, step, launch, problem);
    plan->path = xstrdup(launch->path);
    plan->no_new_privs = launch->rights == RIGHTS_OF_USER || !step->privileged;
    strlist_add_all(&plan->argv, launch->argv);
    add_environment(&plan->environment, &runtime->environment, &step->env);
    return true;
}

void plan_free(struct plan *plan)
{
    free(plan->path);
    free(plan->program);
    strlist_free(&plan->argv);
    strlist_free(&plan->environment);
}

void plan_probe(const struct plan *plan, struct strlist *argv)
{
    add_opening(plan, false, argv);
    strlist_add(argv, "-l");
    strlist_add_all(argv, plan->argv.items + plan->program_at);
}

void plan_kill(const struct plan *plan, pid_t group, struct strlist *argv)
{
    add_opening(plan, false, argv);
    char *kill_program = program_find("kill");
    if (kill_program) {
        strlist_adopt(argv, kill_program);
        strlist_add(argv, "-KILL");
        strlist_add(argv, "--");
        strlist_adopt(argv, xasprintf("-%d", (int)group));
    } else {
        strlist_add(argv, "/bin/sh");
        strlist_add(argv, "-c");
        strlist_adopt(argv, xasprintf("kill -KILL -%d", (int)group));
    }
}

/* pkexec becomes the command. So may sudo; otherwise it starts to catch the signals that it relays. */
bool escalation_has_passed(enum via via, const struct process_facts *facts)
{
    const uint64_t relayed = SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGWINCH);
    return strcmp(facts->name, via_name(via)) != 0 || (via == VIA_SUDO && (facts->caught & relayed));
}

static bool holds_any(const char *text, const char *const *phrases)
{
    for (; *phrases; phrases++)
        if (strstr(text, *phrases))
            return true;
    return false;
}

/* Rust's runtime catches this signal, and sudo does not. */
static bool is_sudo_rs(const struct child_end *end)
{
    return end->last.caught & SIGNAL_BIT(SIGSEGV);
}

/*
 * sudo takes the target's group once its policy has said yes, and before it forks. So keeping ours tells that
 * it did not get there, unless the target may have the same. sudo-rs always keeps ours.
 */
static bool stopped_at_policy(const struct plan *plan, const struct child_end *end)
{
    return end->last.known && !end->changed_group && !plan->run_as && getgid() != 0 && !is_sudo_rs(end);
}

bool refusal_follows_login(const char *errors)
{
    static const char *const others[] = {VARIABLES_REFUSED, RS_VARIABLES_REFUSED, ": command not found",
                                         NULL};
    return (holds_any(errors, sudoers_refusals) || holds_any(errors, others)) &&
           !strstr(errors, " incorrect password attempt");
}

bool escalation_exec_failed(const struct plan *plan, int exit_code, const char *errors)
{
    if (plan->via == VIA_NOTHING || errors[0] == '\0')
        return false;
    const char *line_end = memrchr(errors, '\n', strlen(errors) - 1);
    const char *last_line = line_end ? line_end + 1 : errors;
    if (plan->env_enters_cwd && exit_code == ENV_OWN_FAILURE)
        return text_starts_with(last_line, "/usr/bin/" CWD_REFUSED) ||
               text_starts_with(last_line, CWD_REFUSED);
    const char *program = plan->argv.items[plan->program_at];
    char *of_sudo = xasprintf("sudo: unable to execute %s: ", program);
    char *of_sudo_rs = xasprintf("sudo: cannot execute '%s': ", program);
    bool failed = plan->via == VIA_SUDO && exit_code == 1 &&
                  (text_starts_with(last_line, of_sudo) || text_starts_with(last_line, of_sudo_rs));
    free(of_sudo);
    free(of_sudo_rs);
    return failed;
}

/* Its policy speaks before it has any child, so this is only for what can go wrong later. */
static enum finding judge_sudo_rs_words(const char *errors)
{
    static const char *const refusals[] = {
        "I'm afraid I can't do that",
        "sudo: Account ",
        "sudo: PAM error",
        "sudo: interactive authentication is required",
        " incorrect authentication attempt",
        "': command not found",
        NULL,
    };
    if (strstr(errors, RS_VARIABLES_REFUSED))
        return FINDING_REFUSED;
    return holds_any(errors, refusals) ? FINDING_REFUSED_UNLESS_ALLOWED : FINDING_RAN;
}

static enum finding judge_sudo(const struct plan *plan, const struct child_end *end, const char *errors)
{
    static const char *const refusals[] = {
        "sudo: sorry, you must have a tty",
        "sudo: account validation failure",
        "sudo: PAM a",
        "sudo: a password is required",
        "sudo: no password was provided",
        " incorrect password attempt",
        NULL,
    };
    if (end->status.exit_code != 1 || errors[0] == '\0')
        return FINDING_RAN;
    if (end->last.known && end->last.child_faults == 0)
        return FINDING_REFUSED; /* it never had a child */
    if (is_sudo_rs(end))
        return judge_sudo_rs_words(errors);
    if (end->changed_group)
        return strstr(errors, SESSION_REFUSED) ? FINDING_REFUSED : FINDING_RAN;
    if (strstr(errors, VARIABLES_REFUSED) || strstr(errors, SESSION_REFUSED))
        return FINDING_REFUSED; /* `sudo -l` knows nothing of these */
    if (holds_any(errors, refusals) || holds_any(errors, sudoers_refusals) ||
        (stopped_at_policy(plan, end) && strstr(errors, "sudo: ")))
        return FINDING_REFUSED_UNLESS_ALLOWED;
    return end->last.known ? FINDING_RAN : judge_sudo_rs_words(errors); /* it could be either */
}

enum finding escalation_judge(const struct plan *plan, const struct child_end *end, const char *errors)
{
    if (end->status.exit_code == 0 || (end->last.known && escalation_has_passed(plan->via, &end->last)))
        return FINDING_RAN;
    if (plan->via == VIA_SUDO)
        return judge_sudo(plan, end, errors);
    bool own_exit = end->last.known || strstr(errors, "Error executing command as another user: ");
    return own_exit ? FINDING_REFUSED : FINDING_RAN;
}

/* A sudo that has reaped more than its askpass helpers may have been on its way out, after the command. */
bool escalation_was_idle(const struct plan *plan, const struct child_end *end, uint64_t own_faults)
{
    return end->last.known && !escalation_has_passed(plan->via, &end->last) &&
           (plan->via == VIA_PKEXEC || end->last.child_faults <= own_faults || stopped_at_policy(plan, end));
}
