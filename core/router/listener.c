#include "core/router/listener.h"

#include "core/base/files.h"

#include <errno.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define ACCEPT_PAUSE_MS 200

struct account {
    uid_t uid;
    char name[NAME_SIZE];
};

struct listener {
    struct sockaddr_un address;
    int lock_fd;
    struct evconnlistener *socket;
    struct event *resume;
    struct account owner;  /* the operator */
    struct account client; /* the operator again, without --client */
    listener_admitted *admitted;
    listener_refused *refused;
    void *arg;
};

/* Appends the process's name, and returns its parent. */
static pid_t add_process_name(struct buf *out, pid_t pid)
{
    char path[32];
    struct buf status = {};
    snprintf(path, sizeof(path), "/proc/%d/stat", (int)pid);
    read_file(path, 4 * KIB, &status);
    const char *start = strchr(buf_text(&status), '(');
    const char *end = strrchr(buf_text(&status), ')');
    pid_t parent = 0;
    if (start && end && start < end && strlen(end) > strlen(") S ")) {
        buf_add(out, start + 1, (size_t)(end - start - 1));
        parent = (pid_t)strtol(end + strlen(") S "), NULL, 10);
    } else {
        buf_puts(out, "unknown");
    }
    buf_free(&status);
    return parent;
}

static void name_process(struct asker *asker)
{
    struct buf text = {};
    pid_t parent = add_process_name(&text, asker->pid);
    if (parent > 0) {
        buf_puts(&text, ", started by ");
        add_process_name(&text, parent);
    }
    snprintf(asker->process, sizeof(asker->process), "%s", buf_text(&text));
    buf_free(&text);
}

static void on_connection(struct evconnlistener *, evutil_socket_t fd, struct sockaddr *, int, void *arg)
{
    struct listener *listener = arg;
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        close(fd);
        return;
    }
    struct asker asker = {.pid = peer.pid, .uid = peer.uid};
    const struct account *account = peer.uid == listener->owner.uid ? &listener->owner : &listener->client;
    if (peer.uid != account->uid) {
        close(fd);
        listener->refused(listener->arg, &asker);
        return;
    }
    memcpy(asker.user, account->name, sizeof(asker.user));
    name_process(&asker);
    listener->admitted(listener->arg, fd, &asker);
}

/* Out of descriptors, the socket stays readable, and the loop would spin. */
static void on_accept_error(struct evconnlistener *socket, void *arg)
{
    struct listener *listener = arg;
    evconnlistener_disable(socket);
    timer_start(listener->resume, ACCEPT_PAUSE_MS);
}

static void on_resume(evutil_socket_t, short, void *arg)
{
    struct listener *listener = arg;
    evconnlistener_enable(listener->socket);
}

static bool find_accounts(struct listener *listener, const char *client_user, struct problem *problem)
{
    const struct passwd *entry = getpwuid(geteuid());
    listener->owner.uid = geteuid();
    snprintf(listener->owner.name, NAME_SIZE, "%s", entry ? entry->pw_name : "the operator");
    listener->client = listener->owner;
    if (!client_user)
        return true;
    entry = getpwnam(client_user);
    if (!entry)
        return fail(problem, "--client names \"%s\", but there is no such account; create it first",
                    client_user);
    if (entry->pw_uid == geteuid() || entry->pw_uid == 0)
        return fail(problem,
                    "--client must name an ordinary account other than your own; \"%s\" could type "
                    "into this console",
                    client_user);
    listener->client.uid = entry->pw_uid;
    snprintf(listener->client.name, NAME_SIZE, "%s", entry->pw_name);
    return true;
}

/* Whoever can rename things in the folder could put their own socket in this one's place. */
static bool check_folder(const char *folder, bool shared, struct problem *problem)
{
    struct stat status;
    if (lstat(folder, &status) != 0 && shared)
        return fail(problem,
                    "cannot use %s: %s; with --client, first make a folder that the account can enter",
                    folder, strerror(errno));
    if (lstat(folder, &status) != 0)
        return make_private_folder(folder, problem);
    bool trusted = status.st_uid == geteuid() || status.st_uid == 0;
    if (!trusted || stat(folder, &status) != 0 || (status.st_uid != geteuid() && status.st_uid != 0))
        return fail(problem, "%s belongs to another account; remove it, or choose another --socket", folder);
    if ((status.st_mode & S_IWOTH) && !(status.st_mode & S_ISVTX))
        return fail(problem, "any account can write to %s; mend that with: chmod o-w %s", folder, folder);
    return true;
}

static bool take_place(struct listener *listener, const char *path, bool shared, struct problem *problem)
{
    if (strlen(path) >= sizeof(listener->address.sun_path))
        return fail(problem, "the socket's path is longer than %zu bytes; choose a shorter one with --socket",
                    sizeof(listener->address.sun_path) - 1);
    listener->address.sun_family = AF_UNIX;
    memcpy(listener->address.sun_path, path, strlen(path));
    struct sockaddr_un scratch = listener->address;
    if (!check_folder(dirname(scratch.sun_path), shared, problem))
        return false;

    char lock_path[sizeof(scratch.sun_path) + sizeof(".lock")];
    snprintf(lock_path, sizeof(lock_path), "%s.lock", path);
    listener->lock_fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (listener->lock_fd < 0)
        return fail(problem, "cannot create %s: %s; choose another --socket", lock_path, strerror(errno));
    if (flock(listener->lock_fd, LOCK_EX | LOCK_NB) != 0)
        return fail(problem, "a console is already running on %s; use that one, or choose another --socket",
                    path);

    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
        return fail(problem, "%s exists and is not a socket; move it away, or choose another --socket", path);
    unlink(path);
    return true;
}

struct listener *listener_open(struct event_base *base, const char *path, const char *client_user,
                               listener_admitted *admitted, listener_refused *refused, void *arg,
                               struct problem *problem)
{
    struct listener *listener = xcalloc(1, sizeof(*listener));
    *listener = (struct listener){.lock_fd = -1, .admitted = admitted, .refused = refused, .arg = arg};
    listener->resume = allocated(evtimer_new(base, on_resume, listener));
    if (find_accounts(listener, client_user, problem) && take_place(listener, path, client_user, problem)) {
        /* A mode cannot name one other account, so with --client the uid check alone keeps the door. */
        mode_t mask = umask(client_user ? 0111 : 0177);
        listener->socket = evconnlistener_new_bind(
            base, on_connection, listener, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN,
            (struct sockaddr *)&listener->address, sizeof(listener->address));
        if (!listener->socket)
            problem_set(problem, "cannot listen on %s: %s", path, strerror(errno));
        umask(mask);
    }
    if (!listener->socket) {
        listener_close(listener);
        return NULL;
    }
    evconnlistener_set_error_cb(listener->socket, on_accept_error);
    return listener;
}

char *listener_closed_folder(const struct listener *listener)
{
    if (listener->client.uid == listener->owner.uid)
        return NULL;
    char *folder = realpath(listener->address.sun_path, NULL);
    for (char *slash = NULL; folder && (slash = strrchr(folder, '/'));) {
        struct stat status;
        *slash = '\0';
        /* A group or an ACL may let it in, and either shows in the group's bits. */
        if (stat(folder, &status) == 0 && status.st_uid != listener->client.uid &&
            !(status.st_mode & (S_IXGRP | S_IXOTH)))
            return folder;
    }
    free(folder);
    return NULL;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    if (listener->socket) {
        unlink(listener->address.sun_path);
        evconnlistener_free(listener->socket);
    }
    if (listener->lock_fd >= 0)
        close(listener->lock_fd);
    event_free(listener->resume);
    free(listener);
}
