#include "core/gate/handover.h"

#include "core/gate/sockets.h"
#include "core/gate/spool.h"

#include <nettle/memops.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define MOST_RELAYS 1024

struct relay {
    LIST_ENTRY(relay) entry;
    struct relays *relays;
    struct attach job;
    uint32_t number;
    struct peer *old_gate; /* NULL once there is nothing more to hear */
    struct event *deadline;
    bool proven;
    bool has_told; /* something, so that the spool cannot start again from the beginning */
    bool has_result;
};

struct relays {
    struct runtime *runtime;
    struct peer *link;
    LIST_HEAD(, relay) all; /* newest first */
    size_t count;
};

struct relays *relays_new(struct runtime *runtime, struct peer *link)
{
    struct relays *relays = xcalloc(1, sizeof(*relays));
    relays->runtime = runtime;
    relays->link = link;
    return relays;
}

static void free_relay(struct relay *relay)
{
    LIST_REMOVE(relay, entry);
    relay->relays->count--;
    peer_free(relay->old_gate);
    event_free(relay->deadline);
    free(relay);
}

void relays_free(struct relays *relays)
{
    for (struct relay *relay = LIST_FIRST(&relays->all), *next = NULL; relay; relay = next) {
        next = LIST_NEXT(relay, entry);
        free_relay(relay);
    }
    free(relays);
}

static void tell_from_spool(struct relay *relay)
{
    struct spool *spool = relay->relays->runtime->spool;
    struct evbuffer *output = peer_output(relay->relays->link);
    if (relay->has_told || !spool_replay(spool, &relay->job, relay->number, output))
        result_write(output, relay->number,
                     spool_proves_not_started(spool, &relay->job) ? &result_never_started : &result_not_kept);
    relay->has_result = true;
}

static void on_frame(void *arg, struct peer *old_gate, const struct frame *frame)
{
    struct relay *relay = arg;
    if (!relay->proven) {
        /* Once that gate is gone, any process of the account can take its address, and ask for a password. */
        relay->proven = frame->type == FRAME_HELLO && frame->length == TOKEN_SIZE &&
                        memeql_sec(frame->payload, relay->job.gate, TOKEN_SIZE);
        if (relay->proven)
            event_del(relay->deadline);
        else
            peer_end(old_gate);
        return;
    }
    relay->has_told = true;
    relay->has_result |= frame->type == FRAME_RESULT;
    /* The old gate stays for as long as it is visited, and a RELEASE may never come. */
    if (frame->type == FRAME_RESULT)
        timer_start(relay->deadline, UNCOLLECTED_MS);
    peer_send(relay->relays->link, frame);
    if (peer_is_full(relay->relays->link))
        peer_listen(old_gate, false);
}

static void on_drained(void *, struct peer *)
{
}

static void on_ended(void *arg, struct peer *old_gate)
{
    struct relay *relay = arg;
    peer_free(old_gate);
    relay->old_gate = NULL;
    event_del(relay->deadline);
    if (!relay->has_result)
        tell_from_spool(relay);
}

static void on_deadline(evutil_socket_t, short, void *relay)
{
    peer_end(((struct relay *)relay)->old_gate);
}

static bool drop_oldest_finished(struct relays *relays)
{
    struct relay *oldest = NULL;
    struct relay *relay = NULL;
    LIST_FOREACH (relay, &relays->all, entry)
        if (relay->has_result)
            oldest = relay;
    if (!oldest)
        return false;
    free_relay(oldest);
    return true;
}

/* NULL if there is no room, which the router is told. */
static struct relay *add_relay(struct relays *relays, const struct attach *attach, uint32_t number)
{
    static const struct result crowded = {
        .outcome = OUTCOME_LOST,
        .message = {"too many results are being collected from this host at once; wait for it again"},
    };
    if (relays->count == MOST_RELAYS && !drop_oldest_finished(relays)) {
        result_write(peer_output(relays->link), number, &crowded);
        return NULL;
    }
    struct relay *relay = xcalloc(1, sizeof(*relay));
    *relay = (struct relay){.relays = relays, .job = *attach, .number = number};
    relay->deadline = allocated(evtimer_new(relays->runtime->base, on_deadline, relay));
    LIST_INSERT_HEAD(&relays->all, relay, entry);
    relays->count++;
    return relay;
}

void relays_attach_spooled(struct relays *relays, const struct attach *attach, uint32_t number)
{
    struct relay *relay = add_relay(relays, attach, number);
    if (relay)
        tell_from_spool(relay);
}

void relays_attach(struct relays *relays, const struct attach *attach, uint32_t number)
{
    static const struct peer_handler handler = {on_frame, on_drained, on_ended};
    struct relay *relay = add_relay(relays, attach, number);
    if (!relay)
        return;
    char address[TOKEN_SIZE];
    gate_digest(address, attach->gate, HANDOVER_ADDRESS);
    int fd = connect_to_own_account(abstract_address(address));
    if (fd < 0) {
        tell_from_spool(relay);
        return;
    }
    struct attach greeting = *attach;
    gate_digest(greeting.gate, attach->gate, HANDOVER_PROOF);
    relay->old_gate = peer_new(relays->runtime->base, fd, fd, &handler, relay);
    attach_write(peer_output(relay->old_gate), number, &greeting);
    timer_start(relay->deadline, HANDOVER_MS);
}

static void pass_on(struct relay *relay, const struct frame *frame)
{
    struct evbuffer *output = peer_output(relay->old_gate);
    if (frame->type == FRAME_CANCEL || frame->type == FRAME_NO_PASSWORD || frame->type == FRAME_RELEASE) {
        frame_write_empty(output, frame->type, frame->job);
    } else if (frame->type == FRAME_PASSWORD && relay->proven) {
        struct secret *password = secret_new();
        if (!password || !secret_add(password, frame->payload, frame->length) ||
            !frame_write_secret(output, FRAME_PASSWORD, frame->job, password))
            frame_write_empty(output, FRAME_NO_PASSWORD, frame->job);
        secret_free(password);
    }
    peer_flush(relay->old_gate);
}

bool relays_frame(struct relays *relays, const struct frame *frame)
{
    struct relay *relay = NULL;
    LIST_FOREACH (relay, &relays->all, entry)
        if (relay->number == frame->job)
            break;
    if (!relay)
        return false;
    if (relay->old_gate)
        pass_on(relay, frame);
    if (frame->type == FRAME_RELEASE) {
        spool_remove(relays->runtime->spool, &relay->job);
        free_relay(relay);
    }
    return true;
}

void relays_link_drained(struct relays *relays)
{
    struct relay *relay = NULL;
    LIST_FOREACH (relay, &relays->all, entry)
        if (relay->old_gate)
            peer_listen(relay->old_gate, true);
}
