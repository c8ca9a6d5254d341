/* The command lines of sudo and pkexec, and what their exits and their processes mean. */
#pragma once

#include "core/gate/command.h"
#include "core/gate/runtime.h"

enum via {
    VIA_NOTHING,
    VIA_SUDO,
    VIA_PKEXEC,
};

/* A process that is ready to be spawned. */
struct plan {
    enum via via;
    char *path;
    struct strlist argv;
    struct strlist environment;
    char *program;     /* what sudo or pkexec is asked to run */
    size_t program_at; /* where that stands in argv */
    const char *cwd;   /* these two are the step's */
    const char *run_as;
    bool no_new_privs;
    bool may_ask;
    bool as_login_user; /* so the gate can kill it without help */
    bool env_enters_cwd;
};

/* Needs plan_free() even if it fails. */
bool plan_stage(struct plan *plan, struct runtime *runtime, const struct step *step,
                const struct launch *launch, struct problem *problem);
void plan_free(struct plan *plan);

/* Arguments for plan->path that ask sudo whether it would allow the command. */
void plan_probe(const struct plan *plan, struct strlist *argv);
/* Arguments for plan->path that kill a group with the command's own rights, asking nothing. */
void plan_kill(const struct plan *plan, pid_t group, struct strlist *argv);

/* Whether sudo or pkexec would have to run the step's commands through env. */
bool step_needs_env(const struct rules *rules, const struct step *step);

const char *via_name(enum via via);

/* Whether a live sudo or pkexec has come as far as the command. */
bool escalation_has_passed(enum via via, const struct process_facts *facts);

enum finding {
    FINDING_RAN,
    FINDING_REFUSED,
    FINDING_REFUSED_UNLESS_ALLOWED, /* only the words suggest it, and a command can print those too */
};

/* Whether the exit of a sudo or pkexec that was never seen to pass is its own or the command's. */
enum finding escalation_judge(const struct plan *plan, const struct child_end *end, const char *errors);
/* Whether all that a stage wrote, with its status, tells that the exec after authentication failed. */
bool escalation_exec_failed(const struct plan *plan, int exit_code, const char *errors);
/* Whether a sudo or pkexec that was killed cannot have started the command. `own_faults` are its helpers'. */
bool escalation_was_idle(const struct plan *plan, const struct child_end *end, uint64_t own_faults);
/* Whether this is a refusal that sudo gives only to someone who has authenticated. */
bool refusal_follows_login(const char *errors);
