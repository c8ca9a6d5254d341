#include "core/router/install.h"

#include "core/router/fold.h"
#include "core/router/record.h"
#include "core/router/run.h"
#include "transport/install.h"

#include <stdlib.h>

struct installing {
    bool stale; /* it has a gate, of another version */
    struct route_lookup *lookup;
    struct install *install;
};

void install_note_need(struct run *run, const struct link_failure *failure)
{
    run->installing = xcalloc(1, sizeof(*run->installing));
    run->installing->stale = failure->gate == GREETING_OTHER_VERSION;
    replace_string(&run->message, failure->message);
    run_enter(run, RUN_NEEDS_GATE, NO_DEADLINE);
}

void install_stop(struct run *run)
{
    if (run->installing && run->installing->lookup)
        route_lookup_cancel(run->installing->lookup);
    if (run->installing && run->installing->install)
        install_cancel(run->installing->install);
    free(run->installing);
    run->installing = NULL;
}

static void on_installed(void *arg, enum outcome outcome, const char *message)
{
    struct run *run = arg;
    run->installing->install = NULL;
    if (outcome != OUTCOME_OK) {
        struct problem words;
        problem_set(&words, "the gate could not be installed: %s", message);
        run_end(run,
                outcome == OUTCOME_HOST_KEY || outcome == OUTCOME_UNREACHABLE ? outcome : OUTCOME_NOT_STARTED,
                words.text);
        return;
    }
    install_stop(run);
    replace_string(&run->message, NULL);
    run_enter(run, RUN_CONNECTING, NO_DEADLINE);
    run_connect(run);
}

static void on_route(void *arg, struct route *route, enum outcome why, const char *message)
{
    struct run *run = arg;
    run->installing->lookup = NULL;
    if (route)
        run->installing->install = install_gate(run->job->router->transport, route, on_installed, run);
    else
        run_end(run, why, message);
    route_free(route);
}

static bool needs_gate(const struct run *run)
{
    return run->state == RUN_NEEDS_GATE;
}

static bool has_stale_gate(const struct run *run)
{
    return needs_gate(run) && run->installing->stale;
}

static bool has_no_gate(const struct run *run)
{
    return needs_gate(run) && !run->installing->stale;
}

static void give_up(struct job *job, const char *why)
{
    FOR_EACH_RUN (run, job) {
        if (!needs_gate(run))
            continue;
        struct problem words;
        problem_set(&words, "%s (%s)", run->message, why);
        run_end(run, OUTCOME_NOT_STARTED, words.text);
    }
}

static void on_key(void *arg, const struct prompt_reply *reply)
{
    struct job *job = arg;
    struct router *router = job->router;
    struct problem problem;
    char *hosts = fold_hosts(job, needs_gate, NULL);
    job->prompt = NULL;
    bool recorded = record_answer(
        job, &(struct answer_record){"install", reply->key, prompt_verdict(reply->end), hosts, NULL},
        &problem);
    free(hosts);
    if (!recorded)
        give_up(job, problem.text);
    else if (reply->end != PROMPT_ACCEPTED)
        give_up(job, reply->end == PROMPT_DENIED ? "the operator declined the console's offer to install it"
                                                 : "nobody answered the console's offer to install it");
    FOR_EACH_RUN (run, job)
        if (needs_gate(run))
            run->installing->lookup = route_find(router->transport, run->name,
                                                 hostsdb_find(router->hostsdb, run->name), on_route, run);
    job_wake(job);
}

void install_offer(struct job *job)
{
    char *missing = fold_hosts(job, has_no_gate, NULL);
    char *stale = fold_hosts(job, has_stale_gate, NULL);
    job->install_offered = true;
    job->prompt = console_ask_install(job->router->console,
                                      &(struct install_prompt){&job->asker, missing, stale}, on_key, job);
    if (!job->prompt)
        give_up(job, "too many prompts are waiting to offer that now");
    free(missing);
    free(stale);
}
