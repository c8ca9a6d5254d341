#include "core/gate/descriptors.h"
#include "core/gate/handover.h"

#include "core/gate/sockets.h"
#include "core/gate/spool.h"

#include <nettle/memops.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define MOST_STRANGERS 64

struct visitor {
    LIST_ENTRY(visitor) entry;
    struct visitors *visitors;
    struct peer *peer;
    int64_t came_at;
    bool proven;
};

struct visitors {
    struct jobs *jobs;
    char gate[TOKEN_SIZE];
    void (*taken_over)(void *arg);
    void (*left)(void *arg);
    void *arg;
    struct event *listener;
    LIST_HEAD(, visitor) all;
    size_t strangers;
};

static void greet(struct visitor *visitor, const struct frame *frame)
{
    struct visitors *visitors = visitor->visitors;
    struct attach attach;
    char proof[TOKEN_SIZE];
    gate_digest(proof, visitors->gate, HANDOVER_PROOF);
    if (frame->type != FRAME_ATTACH || !attach_read(frame, &attach, &(struct problem){}) ||
        !memeql_sec(proof, attach.gate, TOKEN_SIZE)) {
        peer_end(visitor->peer);
        return;
    }
    visitor->proven = true;
    visitors->strangers--;
    visitors->taken_over(visitors->arg);
    peer_send(visitor->peer,
              &(struct frame){.type = FRAME_HELLO, .payload = visitors->gate, .length = TOKEN_SIZE});
    jobs_attach(visitors->jobs, attach.token, visitor->peer, frame->job);
}

/* A visitor reaches only the job that it has attached to, and can start nothing. */
static void on_frame(void *arg, struct peer *peer, const struct frame *frame)
{
    struct visitor *visitor = arg;
    if (visitor->proven)
        jobs_frame(visitor->visitors->jobs, peer, frame);
    else
        greet(visitor, frame);
}

static void on_drained(void *arg, struct peer *peer)
{
    jobs_link_drained(((struct visitor *)arg)->visitors->jobs, peer);
}

static void on_ended(void *arg, struct peer *peer)
{
    struct visitor *visitor = arg;
    struct visitors *visitors = visitor->visitors;
    jobs_link_ended(visitors->jobs, peer);
    visitors->strangers -= !visitor->proven;
    LIST_REMOVE(visitor, entry);
    peer_free(peer);
    free(visitor);
    visitors->left(visitors->arg);
}

static void on_connection(evutil_socket_t, short, void *arg)
{
    static const struct peer_handler handler = {on_frame, on_drained, on_ended};
    struct visitors *visitors = arg;
    int fd = accept_from_own_account(visitors->listener, NULL);
    if (fd < 0)
        return;
    if (visitors->strangers >= MOST_STRANGERS) {
        close(fd);
        return;
    }
    struct visitor *visitor = xcalloc(1, sizeof(*visitor));
    visitor->visitors = visitors;
    visitor->peer = peer_new(event_get_base(visitors->listener), fd, fd, &handler, visitor);
    visitor->came_at = now_ms();
    LIST_INSERT_HEAD(&visitors->all, visitor, entry);
    visitors->strangers++;
}

struct visitors *visitors_new(struct event_base *base, struct jobs *jobs, const char gate[TOKEN_SIZE],
                              void (*taken_over)(void *arg), void (*left)(void *arg), void *arg)
{
    struct visitors *visitors = xcalloc(1, sizeof(*visitors));
    *visitors = (struct visitors){.jobs = jobs, .taken_over = taken_over, .left = left, .arg = arg};
    memcpy(visitors->gate, gate, TOKEN_SIZE);
    char address[TOKEN_SIZE];
    gate_digest(address, gate, HANDOVER_ADDRESS);
    int fd = bound_socket(SOCK_STREAM, abstract_address(address));
    if (fd >= 0)
        visitors->listener = watch_readable(base, fd, on_connection, visitors);
    return visitors;
}

size_t visitors_tidy(struct visitors *visitors)
{
    size_t proven = 0;
    struct visitor *visitor = NULL;
    LIST_FOREACH (visitor, &visitors->all, entry) {
        proven += visitor->proven;
        if (!visitor->proven && now_ms() - visitor->came_at > HANDOVER_MS)
            peer_end(visitor->peer);
    }
    return proven;
}

void visitors_free(struct visitors *visitors)
{
    for (struct visitor *visitor = LIST_FIRST(&visitors->all), *next = NULL; visitor; visitor = next) {
        next = LIST_NEXT(visitor, entry);
        peer_free(visitor->peer);
        free(visitor);
    }
    close_watched(&visitors->listener);
    free(visitors);
}
