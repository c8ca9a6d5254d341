#include "core/client/peer.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define CONNECT_SECONDS 2

/* Any account can make this one's default folder in /tmp first, so owning that folder proves nothing. */
static bool is_in_own_default_folder(const char *path)
{
    char folder[32];
    snprintf(folder, sizeof(folder), "/fleetgate-%u/", (unsigned)getuid());
    return strstr(path, folder) != NULL;
}

/* `path` is absolute and without links, and is used up. */
static bool is_operators_place(char *path, uid_t peer, struct problem *problem)
{
    struct stat status;
    if (lstat(path, &status) != 0 || status.st_uid != peer)
        return fail(problem, "it does not own the socket");
    if (lstat(dirname(path), &status) != 0 || status.st_uid != peer)
        return fail(problem, "it does not own the socket's folder");
    while (strchr(path + 1, '/')) {
        if (lstat(dirname(path), &status) != 0 || (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH)
            return fail(problem, "any account can replace what is in %s", path);
    }
    return true;
}

/* Another account is the operator only under --client, where it chose a folder of its own. */
static bool is_operator(const char *path, uid_t peer, struct problem *problem)
{
    char *real = realpath(path, NULL);
    if (!real)
        return fail(problem, "%s", strerror(errno));
    bool trusted = is_in_own_default_folder(path) || is_in_own_default_folder(real)
                       ? fail(problem, "that place is for this account's own console")
                       : is_operators_place(real, peer, problem);
    free(real);
    return trusted;
}

static bool check_peer(int fd, const char *path, struct problem *problem)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return fail(problem, "cannot tell who listens at %s: %s", path, strerror(errno));
    return peer.uid == geteuid() || is_operator(path, peer.uid, problem) ||
           fail(problem,
                "another account (uid %u) listens at %s, and %s. Nothing was sent. Ask the operator to start "
                "the console with a --socket in a folder of their own",
                (unsigned)peer.uid, path, problem->text);
}

static bool explain_failure(const char *path, struct problem *problem)
{
    if (errno == ENOENT || errno == ECONNREFUSED)
        return fail(problem,
                    "no console is running at %s. Ask the operator to start one, by running `fleetgate` in a "
                    "terminal of their own",
                    path);
    if (errno == EACCES)
        return fail(problem,
                    "this account may not use %s. Ask the operator to start the console with --client", path);
    return fail(problem, "cannot reach the console at %s: %s", path, strerror(errno));
}

int peer_connect(const char *path, struct problem *problem)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path)) {
        problem_set(problem, "a socket's path may have %zu bytes at most; choose a shorter --socket than %s",
                    sizeof(address.sun_path) - 1, path);
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path) + 1);

    const struct timeval patience = {.tv_sec = CONNECT_SECONDS};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool connected = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
                     connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0;
    if (connected ? check_peer(fd, path, problem) : explain_failure(path, problem))
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}
