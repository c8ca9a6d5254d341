#include "core/gate/sockets.h"

#include "core/base/clock.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)
#define ACCEPT_PAUSE_MS 200

struct unix_address abstract_address(const char *name)
{
    struct unix_address address = {.name.sun_family = AF_UNIX};
    char *text = address.name.sun_path + 1;
    snprintf(text, sizeof(address.name.sun_path) - 1, "fleetgated/%s", name);
    address.length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(text));
    return address;
}

struct unix_address path_address(const char *path)
{
    struct unix_address address = {.name.sun_family = AF_UNIX, .length = sizeof(address.name)};
    snprintf(address.name.sun_path, sizeof(address.name.sun_path), "%s", path);
    return address;
}

static int keep_if(bool good, int fd)
{
    if (!good && fd >= 0)
        close(fd);
    return good ? fd : -1;
}

static bool is_own_account(int fd, pid_t *pid)
{
    struct ucred peer = {};
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) != 0)
        return false;
    if (pid)
        *pid = peer.pid;
    return peer.uid == geteuid();
}

int bound_socket(int type, struct unix_address address)
{
    int fd = socket(AF_UNIX, type | FLAGS, 0);
    return keep_if(fd >= 0 && bind(fd, (struct sockaddr *)&address.name, address.length) == 0 &&
                       (type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0),
                   fd);
}

int connect_to_own_account(struct unix_address address)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | FLAGS, 0);
    return keep_if(fd >= 0 && connect(fd, (struct sockaddr *)&address.name, address.length) == 0 &&
                       is_own_account(fd, NULL),
                   fd);
}

/* Has the event wait for a timer in place of its socket, or for its socket again. */
static void set_paused(struct event *listener, bool paused)
{
    event_del(listener);
    event_assign(listener, event_get_base(listener), event_get_fd(listener),
                 paused ? 0 : EV_READ | EV_PERSIST, event_get_callback(listener),
                 event_get_callback_arg(listener));
    if (paused)
        timer_start(listener, ACCEPT_PAUSE_MS);
    else
        event_add(listener, NULL);
}

int accept_from_own_account(struct event *listener, pid_t *pid)
{
    int fd = accept4(event_get_fd(listener), NULL, NULL, FLAGS);
    /* Out of descriptors, the socket stays readable, and the loop would spin. */
    set_paused(listener, fd < 0 && errno != EAGAIN);
    return keep_if(fd >= 0 && is_own_account(fd, pid), fd);
}
