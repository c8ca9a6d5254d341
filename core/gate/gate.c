#include "core/gate/gate.h"

#include "core/gate/admission.h"
#include "core/gate/askpass.h"
#include "core/gate/handover.h"
#include "core/gate/journal.h"
#include "core/gate/spool.h"
#include "core/wire/greeting.h"
#include "core/wire/machine.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define TIDY_MS 5000
#define TRIM_MS 2000 /* longer than a large fleet takes from one command to the next */
#define LAST_WORD_MS 100

struct gate {
    struct runtime runtime;
    struct hello hello;
    struct jobs *jobs;
    struct visitors *visitors;
    struct event *tidy;
    struct event *trim;
    bool in_doubt; /* the router may have sent something that never arrived */
    bool stopping;

    /* These end with the link. */
    struct peer *link;
    struct admission *admission;
    struct relays *relays;
};

static void tidy_soon(void *arg)
{
    struct gate *gate = arg;
    if (!gate->link)
        event_active(gate->tidy, 0, 0);
    timer_start(gate->trim, TRIM_MS);
}

static void give_up_link(void *arg)
{
    struct gate *gate = arg;
    if (!gate->link)
        return;
    gate->in_doubt = true;
    peer_end(gate->link);
}

static void on_told_to_stop(void *arg)
{
    struct gate *gate = arg;
    gate->stopping = true;
    /* A shutdown signals a `reboot` and the gate together, and the router should still hear of it. */
    timer_start(gate->tidy, jobs_running(gate->jobs) > 0 ? LAST_WORD_MS : 0);
}

static void on_tidy(evutil_socket_t, short, void *arg)
{
    struct gate *gate = arg;
    /* A local link cannot fail silently, and its router may be suspended for any time. */
    if (gate->link &&
        (gate->stopping || (!gate->runtime.rules.local && peer_silent_ms(gate->link) > LINK_SILENCE_MS)))
        give_up_link(gate);
    size_t kept = gate->runtime.kept_bytes;
    size_t reasons_to_stay = jobs_tidy(gate->jobs) + visitors_tidy(gate->visitors);
    if (!gate->link && (gate->stopping ? jobs_running(gate->jobs) : reasons_to_stay) == 0)
        event_base_loopbreak(gate->runtime.base);
    if (gate->runtime.kept_bytes < kept)
        timer_start(gate->trim, 0);
    timer_start(gate->tidy, TIDY_MS);
}

static void on_trim(evutil_socket_t, short, void *)
{
    malloc_trim(0);
}

static void on_attach(struct gate *gate, const struct frame *frame)
{
    struct attach attach;
    struct result unreadable = {.outcome = OUTCOME_LOST};
    if (!attach_read(frame, &attach, &unreadable.message))
        result_write(peer_output(gate->link), frame->job, &unreadable);
    else if (strcmp(attach.gate, gate->hello.gate) != 0)
        relays_attach(gate->relays, &attach, frame->job);
    else if (jobs_know_of(gate->jobs, attach.token))
        jobs_attach(gate->jobs, attach.token, gate->link, frame->job);
    else
        relays_attach_spooled(gate->relays, &attach, frame->job);
}

static void on_frame(void *arg, struct peer *link, const struct frame *frame)
{
    struct gate *gate = arg;
    if (frame->type == FRAME_PING) {
        frame_write_empty(peer_output(link), FRAME_PONG, frame->job);
        return;
    }
    timer_start(gate->trim, TRIM_MS);
    if (frame->type >= FRAME_PONG && frame->type < FRAME_CREDIT)
        peer_end(link);
    else if (frame->type != FRAME_REVOKE &&
             (jobs_frame(gate->jobs, link, frame) || relays_frame(gate->relays, frame)))
        return;
    else if (frame->type == FRAME_ATTACH)
        on_attach(gate, frame);
    else
        admission_frame(gate->admission, frame);
}

static void on_drained(void *arg, struct peer *link)
{
    struct gate *gate = arg;
    jobs_link_drained(gate->jobs, link);
    relays_link_drained(gate->relays);
}

static void on_link_ended(void *arg, struct peer *link)
{
    struct gate *gate = arg;
    gate->in_doubt |= admission_has_offers(gate->admission);
    admission_free(gate->admission);
    relays_free(gate->relays);
    jobs_link_ended(gate->jobs, link);
    peer_free(link);
    gate->link = NULL;
    tidy_soon(gate);
}

/* No command may inherit the link (C12), a stray descriptor or a terminal. */
static bool clear_the_slate(int link[2])
{
    closefrom(STDERR_FILENO + 1);
    link[0] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, CHILD_FDS);
    link[1] = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, CHILD_FDS);
    if (link[0] < 0 || link[1] < 0)
        return false;
    int terminal = setsid() < 0 && getsid(0) != getpid() ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;
    if (terminal >= 0) {
        ioctl(terminal, TIOCNOTTY);
        close(terminal);
    }
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null == STDERR_FILENO) /* it came closed */
        null = fcntl(null, F_DUPFD_CLOEXEC, 0);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) != fd)
            return false;
    umask(022);
    return chdir("/") == 0;
}

static void learn_host(struct gate *gate, const char *config, bool local)
{
    struct rules *rules = &gate->runtime.rules;
    struct hello *hello = &gate->hello;
    struct problem problem = {};
    rules->policy_is_broken = !policy_load(config, &rules->policy, &problem);
    if (config && !realpath(config, gate->runtime.config))
        gate->runtime.config[0] = '\0';
    rules->login_is_root = geteuid() == 0;
    rules->local = local;
    runtime_learn_account(&gate->runtime);

    random_token(hello->gate);
    memcpy(hello->user, gate->runtime.user, NAME_SIZE);
    gethostname(hello->hostname, NAME_SIZE - 1);
    read_boot_id(hello->boot_id);
    machine_identity(hello->machine);
    hello->root = rules->login_is_root;
    hello->eligible = rules_allow_grants(rules);
    hello->pkexec = rules->policy.use_pkexec;
    if (rules->policy_is_broken)
        memcpy(hello->policy_problem, problem.text, sizeof(hello->policy_problem));
}

static void serve(struct gate *gate, const int link[2])
{
    static const struct peer_handler handler = {on_frame, on_drained, on_link_ended};
    struct runtime *runtime = &gate->runtime;
    runtime->askpass = askpass_new(runtime->base);
    runtime->journal = journal_new(runtime->base);
    runtime->spool = spool_new();
    gate->jobs = jobs_new(runtime, gate->hello.gate, tidy_soon, gate);
    gate->visitors = visitors_new(runtime->base, gate->jobs, gate->hello.gate, give_up_link, tidy_soon, gate);
    gate->tidy = allocated(evtimer_new(runtime->base, on_tidy, gate));
    gate->trim = allocated(evtimer_new(runtime->base, on_trim, gate));
    gate->link = peer_new(runtime->base, link[0], link[1], &handler, gate);
    gate->admission = admission_new(runtime, gate->jobs, gate->link, gate->hello.policy_problem);
    gate->relays = relays_new(runtime, gate->link);

    evbuffer_add(peer_output(gate->link), GATE_GREETING, strlen(GATE_GREETING));
    hello_write(peer_output(gate->link), &gate->hello);
    timer_start(gate->tidy, TIDY_MS);
    event_base_dispatch(runtime->base);

    jobs_free(gate->jobs, gate->in_doubt);
    visitors_free(gate->visitors);
    event_free(gate->tidy);
    event_free(gate->trim);
    spool_free(runtime->spool);
    journal_free(runtime->journal);
    askpass_free(runtime->askpass);
}

int gate_serve(const char *config, bool local)
{
    struct gate gate = {};
    struct runtime *runtime = &gate.runtime;
    int link[2];
    learn_host(&gate, config, local);
    bool ready = clear_the_slate(link) && (runtime->base = event_base_new()) &&
                 (runtime->children = children_new(runtime->base, on_told_to_stop, &gate));
    if (ready) {
        serve(&gate, link);
        children_free(runtime->children);
    }
    if (runtime->base)
        event_base_free(runtime->base);
    strlist_free(&runtime->environment);
    return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}
