#include "transport/child.h"

#include "core/base/clock.h"
#include "core/base/strlist.h"
#include "transport/flow.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_GRACE_MS 2000
#define PIPE_CAPACITY (64 * KIB)

struct child {
    LIST_ENTRY(child) peers;
    pid_t pid;
    struct event *exit_event;   /* on a pidfd; NULL once it has exited */
    struct event *errors_event; /* NULL once stderr is closed */
    struct buf errors;
    const struct child_handler *handler; /* NULL once released */
    void *arg;
    bool stopping;
};

struct children {
    struct event_base *base;
    LIST_HEAD(, child) all;
    struct strlist environment;
};

static bool is_variable(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

struct children *children_new(struct event_base *base)
{
    struct children *children = xcalloc(1, sizeof(*children));
    children->base = base;
    /* These would lead a helper back to the operator's terminal, or to a dialog. */
    for (char **entry = environ; *entry; entry++) {
        if (!is_variable(*entry, "GPG_TTY") && !is_variable(*entry, "SSH_TTY") &&
            !is_variable(*entry, "SSH_ASKPASS_REQUIRE"))
            strlist_add(&children->environment, *entry);
    }
    strlist_add(&children->environment, "SSH_ASKPASS_REQUIRE=never");
    return children;
}

static void close_watched(struct event **event)
{
    if (!*event)
        return;
    int fd = event_get_fd(*event);
    event_free(*event);
    close(fd);
    *event = NULL;
}

/* Only now is it reaped, so that until now its pid could not come to name another process group. */
static void destroy(struct child *child)
{
    if (child->stopping)
        kill(-child->pid, SIGKILL);
    waitpid(child->pid, NULL, WNOHANG);
    LIST_REMOVE(child, peers);
    close_watched(&child->exit_event);
    close_watched(&child->errors_event);
    buf_free(&child->errors);
    free(child);
}

void children_free(struct children *children)
{
    struct child *next = NULL;
    for (struct child *child = LIST_FIRST(&children->all); child; child = next) {
        next = LIST_NEXT(child, peers);
        destroy(child);
    }
    strlist_free(&children->environment);
    free(children);
}

static void note_logins(struct child *child)
{
    static const char mark[] = CHILD_LOGIN_MARK "\n";
    struct buf *errors = &child->errors;
    for (char *found = NULL; (found = memmem(errors->data, errors->len, mark, strlen(mark)));) {
        buf_drop_front(errors, (size_t)(found - errors->data) + strlen(mark));
        child->handler->on_login(child->arg);
    }
}

static void read_errors(struct child *child)
{
    char data[PIPE_CAPACITY];
    if (!child->errors_event)
        return;
    ssize_t length = read(event_get_fd(child->errors_event), data, sizeof(data));
    if (length == 0)
        close_watched(&child->errors_event);
    if (length <= 0)
        return;
    keep_last_errors(&child->errors, data, (size_t)length);
    if (child->handler->on_login)
        note_logins(child);
}

static void on_errors(evutil_socket_t, short, void *arg)
{
    read_errors(arg);
}

static void on_exit_or_grace(evutil_socket_t, short events, void *arg)
{
    struct child *child = arg;
    if (!(events & EV_READ)) {
        kill(-child->pid, SIGKILL);
        return;
    }
    if (!child->handler) {
        destroy(child);
        return;
    }
    siginfo_t end = {};
    waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT);
    close_watched(&child->exit_event);
    int exit_code = end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
    if (child->handler->on_exit)
        child->handler->on_exit(child->arg, end.si_pid ? exit_code : -1);
}

/* A session of its own leaves it no /dev/tty. Returns an errno. */
static int spawn(struct children *children, char *const *argv, int io, int errors, pid_t *pid)
{
    sigset_t none;
    sigset_t all;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    if (posix_spawn_file_actions_init(&actions) || posix_spawn_file_actions_adddup2(&actions, io, 0) ||
        posix_spawn_file_actions_adddup2(&actions, io, 1) ||
        posix_spawn_file_actions_adddup2(&actions, errors, 2) ||
        posix_spawn_file_actions_addclosefrom_np(&actions, 3))
        allocated(NULL);
    int error = posix_spawnp(pid, argv[0], &actions, &attributes, argv, children->environment.items);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static struct event *watch(struct children *children, int fd, event_callback_fn callback, struct child *child)
{
    struct event *event = allocated(event_new(children->base, fd, EV_READ | EV_PERSIST, callback, child));
    event_add(event, NULL);
    return event;
}

struct child *child_start(struct children *children, char *const *argv, const struct child_handler *handler,
                          void *arg, int *fd, struct problem *problem)
{
    int io[2] = {-1, -1};
    int errors[2] = {-1, -1};
    pid_t pid = 0;
    int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, io) || pipe2(errors, O_CLOEXEC)
                    ? errno
                    : spawn(children, argv, io[1], errors[1], &pid);
    close(io[1]);
    close(errors[1]);
    int pidfd = error ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    if (!error && pidfd < 0) {
        error = errno;
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    if (error) {
        close(io[0]);
        close(errors[0]);
        problem_set(problem, "cannot run %s: %s", argv[0], strerror(error));
        return NULL;
    }
    fcntl(io[0], F_SETFL, O_NONBLOCK);
    fcntl(errors[0], F_SETFL, O_NONBLOCK);
    struct child *child = xcalloc(1, sizeof(*child));
    *child = (struct child){.pid = pid, .handler = handler, .arg = arg};
    child->exit_event = watch(children, pidfd, on_exit_or_grace, child);
    child->errors_event = watch(children, errors[0], on_errors, child);
    LIST_INSERT_HEAD(&children->all, child, peers);
    *fd = io[0];
    return child;
}

const char *child_errors(struct child *child)
{
    read_errors(child);
    return buf_text(&child->errors);
}

void child_release(struct child *child)
{
    if (!child)
        return;
    child->handler = NULL;
    close_watched(&child->errors_event);
    if (!child->exit_event)
        destroy(child);
}

void child_stop(struct child *child)
{
    if (!child)
        return;
    child->stopping = true;
    kill(-child->pid, SIGTERM);
    if (child->exit_event)
        timer_start(child->exit_event, STOP_GRACE_MS);
    child_release(child);
}
