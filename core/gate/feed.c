#include "core/gate/feed.h"

#include "core/gate/descriptors.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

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

static void on_dropping(evutil_socket_t, short, void *arg)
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
    if (written >= (ssize_t)USUAL_PIPE / 2)
        widen_pipe(event_get_fd(feed->writable), COMMAND_PIPE, &feed->widened);
    return (size_t)MAX(written, 0);
}

static void on_writable(evutil_socket_t fd, short, void *arg)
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
