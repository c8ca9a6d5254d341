#include "core/gate/peer.h"

#include "core/base/clock.h"
#include "core/gate/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#define SMALL_READ (4 * KIB - 64) /* with libevent's own header, one page */
#define LARGE_READ (FRAME_HEADER_SIZE + FRAME_CHUNK)
#define LARGE_FRAME (16 * KIB)
#define LINK_PIPE MIB
#define FULL_AT (256 * KIB)
#define BACKLOG_LIMIT (256 * MIB) /* above any replay: the other end sends without ever reading */

struct peer {
    const struct peer_handler *handler;
    void *arg;
    struct evbuffer *input;
    struct evbuffer *output;
    struct event *readable;
    struct event *writable;
    struct event *turn;
    int64_t heard_at;
    bool busy;    /* large frames are coming in */
    bool blocked; /* waiting for `writable` */
    bool was_full;
    bool input_widened;
    bool output_widened;
    bool ending;
};

void peer_end(struct peer *peer)
{
    peer->ending = true;
    event_del(peer->readable);
    event_active(peer->turn, 0, 0);
}

bool peer_is_full(const struct peer *peer)
{
    return evbuffer_get_length(peer->output) >= FULL_AT;
}

static void set_blocked(struct peer *peer, bool blocked)
{
    if (blocked && !peer->blocked)
        event_add(peer->writable, NULL);
    else if (!blocked && peer->blocked)
        event_del(peer->writable);
    peer->blocked = blocked;
}

void peer_flush(struct peer *peer)
{
    peer->was_full |= peer_is_full(peer);
    bool broken = evbuffer_get_length(peer->output) > 0 &&
                  evbuffer_write(peer->output, event_get_fd(peer->writable)) < 0 && errno != EAGAIN;
    if (!peer->ending && (broken || evbuffer_get_length(peer->output) > BACKLOG_LIMIT))
        peer_end(peer);
    set_blocked(peer, !peer->ending && evbuffer_get_length(peer->output) > 0);
}

static void on_turn(evutil_socket_t, short, void *arg)
{
    struct peer *peer = arg;
    peer_flush(peer);
    if (peer->ending) {
        event_del(peer->turn);
        peer->handler->ended(peer->arg, peer);
    } else if (peer->was_full && !peer_is_full(peer)) {
        peer->was_full = false;
        peer->handler->drained(peer->arg, peer);
    }
}

struct evbuffer *peer_output(struct peer *peer)
{
    if (!peer->blocked || evbuffer_get_length(peer->output) > BACKLOG_LIMIT)
        event_active(peer->turn, 0, 0);
    return peer->output;
}

void peer_send(struct peer *peer, const struct frame *frame)
{
    if (frame->length < LARGE_FRAME || evbuffer_get_length(peer->output) > 0) {
        frame_write(peer_output(peer), frame);
        return;
    }
    int fd = event_get_fd(peer->writable);
    widen_pipe(fd, LINK_PIPE, &peer->output_widened);
    char header[FRAME_HEADER_SIZE];
    frame_encode_header(header, frame);
    struct iovec parts[] = {{header, sizeof(header)}, {(char *)frame->payload, frame->length}};
    ssize_t written = writev(fd, parts, COUNT_OF(parts));
    size_t skip = written > 0 ? (size_t)written : 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t sent = MIN(skip, parts[i].iov_len);
        skip -= sent;
        if (sent < parts[i].iov_len &&
            evbuffer_add(peer_output(peer), (char *)parts[i].iov_base + sent, parts[i].iov_len - sent) != 0)
            allocated(NULL);
    }
}

/*
 * Not evbuffer_read, which takes 4 KiB at a time. A large frame is read up to its end and no further, into
 * room that its first read left, so that it need not be moved.
 */
static bool read_more(struct peer *peer, int fd)
{
    struct evbuffer_iovec room;
    size_t missing = MIN(frame_missing(peer->input), LARGE_READ);
    size_t wanted = missing > 0 ? missing : peer->busy ? LARGE_READ : SMALL_READ;
    if (evbuffer_reserve_space(peer->input, (ev_ssize_t)wanted, &room, 1) != 1)
        allocated(NULL);
    ssize_t got = read(fd, room.iov_base, wanted);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    peer->busy = (size_t)got >= SMALL_READ || (peer->busy && missing > 0);
    if (peer->busy)
        widen_pipe(fd, LINK_PIPE, &peer->input_widened);
    room.iov_len = (size_t)got;
    evbuffer_commit_space(peer->input, &room, 1);
    peer->heard_at = now_ms();
    return true;
}

static void on_readable(evutil_socket_t fd, short, void *arg)
{
    struct peer *peer = arg;
    struct frame frame;
    enum frame_status status = read_more(peer, fd) ? FRAME_PARTIAL : FRAME_BROKEN;
    while (status != FRAME_BROKEN && !peer->ending &&
           (status = frame_peek(peer->input, FRAME_LIMIT_TO_GATE, &frame)) == FRAME_READY) {
        peer->handler->frame(peer->arg, peer, &frame);
        frame_drain(peer->input, &frame);
    }
    if (status == FRAME_BROKEN)
        peer_end(peer);
}

void peer_listen(struct peer *peer, bool listening)
{
    if (!listening)
        event_del(peer->readable);
    else if (!peer->ending && event_add(peer->readable, NULL) != 0)
        peer_end(peer);
}

struct peer *peer_new(struct event_base *base, int input, int output, const struct peer_handler *handler,
                      void *arg)
{
    struct peer *peer = xcalloc(1, sizeof(*peer));
    evutil_make_socket_nonblocking(input);
    evutil_make_socket_nonblocking(output);
    *peer = (struct peer){
        .handler = handler,
        .arg = arg,
        .input = allocated(evbuffer_new()),
        .output = allocated(evbuffer_new()),
        .readable = allocated(event_new(base, input, EV_READ | EV_PERSIST, on_readable, peer)),
        .writable = allocated(event_new(base, output, EV_WRITE | EV_PERSIST, on_turn, peer)),
        .turn = allocated(evtimer_new(base, on_turn, peer)),
        .heard_at = now_ms(),
    };
    peer_listen(peer, true);
    return peer;
}

int64_t peer_silent_ms(const struct peer *peer)
{
    return now_ms() - peer->heard_at;
}

void peer_free(struct peer *peer)
{
    if (!peer)
        return;
    if (event_get_fd(peer->readable) == event_get_fd(peer->writable))
        event_free(peer->writable);
    else
        close_watched(&peer->writable);
    close_watched(&peer->readable);
    event_free(peer->turn);
    evbuffer_free(peer->input);
    evbuffer_free(peer->output);
    free(peer);
}
