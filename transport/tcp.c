#include "transport/tcp.h"

#include "core/base/clock.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

/* Then the next address is tried as well, so that one that drops packets does not use up the deadline. */
#define HEAD_START_MS 250
#define STALLED_AFTER 2 /* unanswered repeats of one packet */

struct tcp {
    struct event_base *base;
    const struct addresses *addresses;
    struct event *attempts[ADDRESSES_LIMIT];
    size_t started;
    size_t pending;
    int error;
    struct event *next;
    tcp_done *done;
    void *arg;
};

static void note_error(struct tcp *tcp, int error)
{
    /* That this machine lacks IPv6 says less than what another address answered. */
    if (tcp->error == 0 || (error != ENETUNREACH && error != EAFNOSUPPORT && error != EADDRNOTAVAIL))
        tcp->error = error;
    timer_start(tcp->next, 0);
}

static void on_connected(evutil_socket_t fd, short, void *arg)
{
    struct tcp *tcp = arg;
    for (size_t i = 0; i < tcp->started; i++) {
        if (tcp->attempts[i] && event_get_fd(tcp->attempts[i]) == fd) {
            event_free(tcp->attempts[i]);
            tcp->attempts[i] = NULL;
        }
    }
    tcp->pending--;
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    if (error != 0) {
        close(fd);
        note_error(tcp, error);
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    tcp->done(tcp->arg, fd, 0);
}

static void try_next(evutil_socket_t, short, void *arg)
{
    struct tcp *tcp = arg;
    if (tcp->started == tcp->addresses->count) {
        if (tcp->pending == 0)
            tcp->done(tcp->arg, -1, tcp->error);
        return;
    }
    size_t index = tcp->started++;
    const union address *address = &tcp->addresses->items[index];
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, &address->any, sizeof(*address)) != 0 && errno != EINPROGRESS)) {
        note_error(tcp, errno);
        close(fd);
        return;
    }
    tcp->attempts[index] = allocated(event_new(tcp->base, fd, EV_WRITE, on_connected, tcp));
    event_add(tcp->attempts[index], NULL);
    tcp->pending++;
    timer_start(tcp->next, HEAD_START_MS);
}

struct tcp *tcp_connect(struct event_base *base, const struct addresses *addresses, tcp_done *done, void *arg)
{
    struct tcp *tcp = xcalloc(1, sizeof(*tcp));
    *tcp = (struct tcp){.base = base, .addresses = addresses, .done = done, .arg = arg};
    tcp->next = allocated(evtimer_new(base, try_next, tcp));
    timer_start(tcp->next, 0);
    return tcp;
}

void tcp_free(struct tcp *tcp)
{
    if (!tcp)
        return;
    for (size_t i = 0; i < tcp->started; i++) {
        if (!tcp->attempts[i])
            continue;
        int fd = event_get_fd(tcp->attempts[i]);
        event_free(tcp->attempts[i]);
        close(fd);
    }
    event_free(tcp->next);
    free(tcp);
}

void tcp_discard_if_stalled(int fd)
{
    struct tcp_info state = {};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){sizeof(state)});
    if (state.tcpi_retransmits >= STALLED_AFTER || state.tcpi_probes >= STALLED_AFTER)
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}
