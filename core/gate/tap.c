#include "core/gate/tap.h"

#include "core/gate/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define READ_SIZE (128 * KIB)

struct tap {
    struct event *readable; /* NULL after the end */
    unsigned stream;
    tap_reader *reader;
    void *arg;
    bool flowing;
    bool widened;
};

static size_t read_once(struct tap *tap, size_t most)
{
    char data[READ_SIZE];
    int fd = event_get_fd(tap->readable);
    ssize_t got = read(fd, data, MIN(most, sizeof(data)));
    if (got < 0 && errno == EAGAIN)
        return 0;
    if (got <= 0) {
        close_watched(&tap->readable);
        tap->reader(tap->arg, tap->stream, NULL, 0);
        return 0;
    }
    if ((size_t)got >= USUAL_PIPE)
        widen_pipe(fd, COMMAND_PIPE, &tap->widened);
    tap->reader(tap->arg, tap->stream, data, (size_t)got);
    return (size_t)got;
}

static void on_readable(evutil_socket_t, short, void *tap)
{
    read_once(tap, READ_SIZE);
}

struct tap *tap_new(struct event_base *base, int fd, unsigned stream, tap_reader *reader, void *arg)
{
    struct tap *tap = xcalloc(1, sizeof(*tap));
    *tap = (struct tap){.stream = stream, .reader = reader, .arg = arg};
    fcntl(fd, F_SETFL, O_NONBLOCK);
    tap->readable = allocated(event_new(base, fd, EV_READ | EV_PERSIST, on_readable, tap));
    return tap;
}

void tap_flow(struct tap *tap, bool flowing)
{
    if (!tap->readable || flowing == tap->flowing)
        return;
    tap->flowing = flowing;
    if (flowing)
        event_add(tap->readable, NULL);
    else
        event_del(tap->readable);
}

bool tap_is_open(const struct tap *tap)
{
    return tap->readable != NULL;
}

void tap_drain(struct tap *tap)
{
    int waiting = 0;
    if (!tap->readable || ioctl(event_get_fd(tap->readable), FIONREAD, &waiting) != 0)
        return;
    for (size_t left = (size_t)waiting, got = 1; left > 0 && got > 0; left -= got)
        got = read_once(tap, left);
}

static void discard_stray(evutil_socket_t fd, short, void *base)
{
    char data[USUAL_PIPE];
    ssize_t got = read(fd, data, sizeof(data));
    /* One that floods is cut off, rather than kept spinning for nobody. */
    if (got <= 0 || (size_t)got == sizeof(data) ||
        event_base_once(base, fd, EV_READ, discard_stray, base, NULL) != 0)
        close(fd);
}

void tap_free(struct tap *tap)
{
    if (tap && tap->readable) {
        struct event_base *base = event_get_base(tap->readable);
        int fd = event_get_fd(tap->readable);
        event_free(tap->readable);
        if (event_base_once(base, fd, EV_READ, discard_stray, base, NULL) != 0)
            close(fd);
    }
    free(tap);
}
