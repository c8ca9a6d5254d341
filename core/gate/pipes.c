#include "core/gate/pipes.h"

#include "core/gate/sockets.h"
#include "core/wire/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define READ_SIZE (128 * KIB)
#define USUAL_PIPE (64 * KIB)
#define WIDE_PIPE (512 * KIB)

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
    if ((size_t)got >= USUAL_PIPE && !tap->widened) {
        tap->widened = true;
        fcntl(fd, F_SETPIPE_SZ, WIDE_PIPE);
    }
    tap->reader(tap->arg, tap->stream, data, (size_t)got);
    return (size_t)got;
}

static void on_readable(evutil_socket_t fd UNUSED, short what UNUSED, void *tap)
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

static void discard_stray(evutil_socket_t fd, short what UNUSED, void *base)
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

struct feed {
    struct event *writable; /* NULL once the pipe is closed */
    struct event *dropping;
    struct text first;
    struct evbuffer *queue;
    void (*consumed)(void *arg, size_t length);
    void *arg;
    bool started;
    bool finished;
    bool widened;
};

static bool is_waiting(const struct feed *feed)
{
    return feed->first.len > 0 || evbuffer_get_length(feed->queue) > 0;
}

static void update(struct feed *feed)
{
    bool waiting = is_waiting(feed);
    if (!feed->writable && waiting)
        event_active(feed->dropping, 0, 0);
    else if (feed->writable && feed->started && waiting)
        event_add(feed->writable, NULL);
    else if (!waiting && feed->finished)
        close_watched(&feed->writable);
    else if (feed->writable)
        event_del(feed->writable);
}

static void on_dropping(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    struct feed *feed = arg;
    size_t length = evbuffer_get_length(feed->queue);
    evbuffer_drain(feed->queue, length);
    feed->first.len = 0;
    if (feed->consumed && length > 0)
        feed->consumed(feed->arg, length);
}

static size_t note_write(struct feed *feed, ssize_t written)
{
    if (written < 0 && errno != EAGAIN)
        close_watched(&feed->writable);
    if (written >= (ssize_t)USUAL_PIPE / 2 && !feed->widened) {
        feed->widened = true;
        fcntl(event_get_fd(feed->writable), F_SETPIPE_SZ, WIDE_PIPE);
    }
    return (size_t)MAX(written, 0);
}

static void on_writable(evutil_socket_t fd, short what UNUSED, void *arg)
{
    struct feed *feed = arg;
    bool of_first = feed->first.len > 0;
    size_t written = note_write(feed, of_first ? write(fd, feed->first.data, feed->first.len)
                                               : evbuffer_write(feed->queue, fd));
    if (written > 0 && of_first)
        feed->first = (struct text){feed->first.data + written, feed->first.len - written};
    update(feed);
    if (written > 0 && !of_first && feed->consumed)
        feed->consumed(feed->arg, written);
}

struct feed *feed_new(struct event_base *base, int fd, struct text first,
                      void (*consumed)(void *arg, size_t length), void *arg)
{
    struct feed *feed = xcalloc(1, sizeof(*feed));
    *feed =
        (struct feed){.first = first, .queue = allocated(evbuffer_new()), .consumed = consumed, .arg = arg};
    fcntl(fd, F_SETFL, O_NONBLOCK);
    feed->writable = allocated(event_new(base, fd, EV_WRITE | EV_PERSIST, on_writable, feed));
    feed->dropping = allocated(evtimer_new(base, on_dropping, feed));
    return feed;
}

void feed_start(struct feed *feed)
{
    feed->started = true;
    update(feed);
}

void feed_add(struct feed *feed, const char *data, size_t length)
{
    bool is_next = feed->writable && feed->started && !is_waiting(feed);
    size_t written = is_next ? note_write(feed, write(event_get_fd(feed->writable), data, length)) : 0;
    if (written < length && evbuffer_add(feed->queue, data + written, length - written) != 0)
        allocated(NULL);
    update(feed);
    if (written > 0 && feed->consumed)
        feed->consumed(feed->arg, written);
}

void feed_lend(struct feed *feed, struct text text)
{
    if (evbuffer_add_reference(feed->queue, text.data, text.len, NULL, NULL) != 0)
        allocated(NULL);
    update(feed);
}

void feed_finish(struct feed *feed)
{
    feed->finished = true;
    update(feed);
}

void feed_free(struct feed *feed)
{
    if (!feed)
        return;
    close_watched(&feed->writable);
    event_free(feed->dropping);
    evbuffer_free(feed->queue);
    free(feed);
}
