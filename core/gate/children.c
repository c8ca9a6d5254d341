#include "core/gate/children.h"

#include "core/base/mem.h"
#include "core/gate/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_STACK (32 * KIB)

struct child {
    LIST_ENTRY(child) entry;
    pid_t pid;
    bool inspected;
    void (*ended)(void *arg, const struct child_end *end);
    void *arg;
};

struct children {
    LIST_HEAD(, child) watched;
    struct event *signals;
    void (*told_to_stop)(void *arg);
    void *arg;
};

struct birth {
    const struct child_spec *spec;
    struct spawn_failure *failure;
    sigset_t no_signals;
};

/* Runs in the gate's memory, which is safe because the gate is suspended and has no signal handlers. */
[[gnu::no_sanitize_address]] static int become_child(void *arg)
{
    struct birth *birth = arg;
    const struct child_spec *spec = birth->spec;
    bool ready = (spec->own_session ? setsid() : setpgid(0, 0)) >= 0;
    for (int fd = 0; ready && fd < CHILD_FDS; fd++)
        ready = spec->fds[fd] == 0 || dup2(spec->fds[fd], fd) == fd;
    if (ready && spec->terminal)
        ready = dup2(open(spec->terminal, O_RDWR | O_CLOEXEC), STDIN_FILENO) == STDIN_FILENO;
    if (ready && spec->no_new_privs)
        ready = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
    if (ready && spec->cwd)
        birth->failure->at_cwd = chdir(spec->cwd) != 0;
    if (ready && !birth->failure->at_cwd && sigprocmask(SIG_SETMASK, &birth->no_signals, NULL) == 0)
        execve(spec->path, spec->argv, spec->environment);
    birth->failure->error = errno;
    return EXIT_FAILURE;
}

pid_t child_spawn(struct children *children, const struct child_spec *spec, struct spawn_failure *failure)
{
    alignas(16) char stack[CHILD_STACK];
    struct birth birth = {.spec = spec, .failure = failure};
    sigemptyset(&birth.no_signals);
    *failure = (struct spawn_failure){};
    pid_t pid = clone(become_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, &birth);
    if (pid < 0)
        failure->error = errno;
    if (failure->error != 0)
        return 0;
    if (spec->ended) {
        struct child *child = xcalloc(1, sizeof(*child));
        *child =
            (struct child){.pid = pid, .inspected = spec->inspected, .ended = spec->ended, .arg = spec->arg};
        LIST_INSERT_HEAD(&children->watched, child, entry);
    }
    return pid;
}

static struct child take_child(struct children *children, pid_t pid)
{
    struct child *child = NULL;
    LIST_FOREACH (child, &children->watched, entry) {
        if (child->pid == pid) {
            struct child taken = *child;
            LIST_REMOVE(child, entry);
            free(child);
            return taken;
        }
    }
    return (struct child){};
}

void child_forget(struct children *children, pid_t pid)
{
    take_child(children, pid);
}

static bool reap_one(struct children *children)
{
    siginfo_t info = {};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0)
        return false;
    struct child child = take_child(children, info.si_pid);
    struct child_end end = {.status = {.exit_code = info.si_status}};
    if (info.si_code != CLD_EXITED)
        end.status = (struct stage_end){.exit_code = 128 + info.si_status, .signal = info.si_status};
    if (child.inspected && end.status.exit_code != 0) {
        end.last = process_facts(info.si_pid);
        end.changed_group = process_has_other_group(info.si_pid);
    }
    waitpid(info.si_pid, NULL, 0);
    if (child.ended)
        child.ended(child.arg, &end);
    return true;
}

static void on_signals(evutil_socket_t fd, short, void *arg)
{
    struct children *children = arg;
    struct signalfd_siginfo signals[4];
    ssize_t got = read(fd, signals, sizeof(signals));
    while (reap_one(children))
        continue;
    for (ssize_t i = 0; i < got / (ssize_t)sizeof(signals[0]); i++)
        if (signals[i].ssi_signo != SIGCHLD)
            children->told_to_stop(children->arg);
}

struct children *children_new(struct event_base *base, void (*told_to_stop)(void *arg), void *arg)
{
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigaddset(&heard, SIGTERM);
    sigaddset(&heard, SIGHUP);
    sigaddset(&heard, SIGINT);
    sigset_t blocked = heard;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    /* Done once here, so that each child need only unblock them. */
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            signal(number, SIG_DFL);
    }
    /* A killed group counts as alive until its orphans are reaped, which not every process 1 does. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    int fd = signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return NULL;
    struct children *children = xcalloc(1, sizeof(*children));
    children->told_to_stop = told_to_stop;
    children->arg = arg;
    children->signals = watch_readable(base, fd, on_signals, children);
    return children;
}

void children_free(struct children *children)
{
    close_watched(&children->signals);
    free(children);
}
