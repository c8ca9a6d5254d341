#include "core/router/peer.h"

#include "core/base/paths.h"
#include "core/base/text.h"

#include <stdlib.h>
#include <string.h>

#define GREETING_MS 10000
#define MOST_WORDS 800
#define MOST_SILENT_PINGS 3
#define SLOW_FAILURE_MS 2000
#define MOMENT_MS 400
#define RETRIES 10
#define FIRST_RETRY_MS 250
#define LONGEST_RETRY_MS 60000
#define STABLE_MS 30000

static void tell_channels(struct peer *peer, bool came_up)
{
    struct channel *next = NULL;
    for (struct channel *channel = TAILQ_FIRST(&peer->channels); channel; channel = next) {
        next = TAILQ_NEXT(channel, next);
        (came_up ? channel->handler->on_up : channel->handler->on_drained)(channel);
    }
}

static void drop_link(struct peer *peer, const struct link_failure *failure)
{
    replace_string(&peer->failure, failure->message);
    link_free(peer->link);
    if (peer->grant_count > 0)
        console_status_changed(peer->router->console);
    peer->link = NULL;
    peer->state = PEER_DOWN;
    peer->grant_count = 0;
    event_del(peer->timer);
    channels_fail(&peer->channels, &(struct link_failure){failure->outcome, failure->gate, peer->failure});
}

static void go_down(struct peer *peer, enum outcome outcome, enum greeting gate, const char *message)
{
    int64_t age = now_ms() - peer->attempt_ms;
    bool was_up = peer->state == PEER_UP;
    const struct link_failure failure = {outcome, gate, message};
    peer->slow = !was_up && age >= SLOW_FAILURE_MS && outcome != OUTCOME_HOST_KEY &&
                 !link_failure_needs_gate(&failure);
    if (was_up && age >= STABLE_MS)
        peer->retries_left = RETRIES;
    bool may_heal = (outcome == OUTCOME_UNREACHABLE || peer->slow) && !route_is_local(peer->route);
    bool is_known = peer->hello.gate[0] != '\0' || peer->slow;
    drop_link(peer, &failure);
    if (peer->state == PEER_DOWN && may_heal && is_known && peer->retries_left > 0) {
        int64_t delay = (int64_t)FIRST_RETRY_MS << (RETRIES - peer->retries_left--);
        timer_start(peer->timer, MIN(delay, LONGEST_RETRY_MS));
    }
}

static void reject_garbage(struct peer *peer, const char *what)
{
    struct problem problem;
    problem_set(&problem,
                "the gate sent garbage (%s), so its link was closed; the operator can check the host "
                "with `fleetgate doctor`, and renew the gate with `fleetgate deploy`",
                what);
    go_down(peer, OUTCOME_NOT_STARTED, GREETING_GARBAGE, problem.text);
}

static bool take_hello(struct peer *peer, const struct frame *frame, struct problem *problem)
{
    if (frame->type != FRAME_HELLO)
        return fail(problem, "no hello");
    if (!hello_read(frame, &peer->hello, problem))
        return false;
    peer->state = PEER_UP;
    peer->slow = false;
    replace_string(&peer->failure, NULL);
    timer_start(peer->timer, LINK_PING_MS);
    tell_channels(peer, true);
    return true;
}

static bool take_frame(struct peer *peer, const struct frame *frame, struct problem *problem)
{
    if (peer->state != PEER_UP)
        return take_hello(peer, frame, problem);
    if (frame->type == FRAME_PONG)
        return true;
    if (frame->type <= FRAME_HELLO || frame->job == 0 || frame->job > peer->last_number)
        return fail(problem, "a frame that nothing asked for");
    struct channel *channel = NULL;
    TAILQ_FOREACH (channel, &peer->channels, next)
        if (channel->number == frame->job)
            return channel->handler->on_frame(channel, frame, problem);
    return true;
}

static void on_input(void *arg)
{
    struct peer *peer = arg;
    struct evbuffer *input = link_input(peer->link);
    struct problem problem;
    peer->silent_pings = 0;
    if (!peer->greeted) {
        enum greeting greeting = greeting_find(input, &problem);
        peer->greeted = greeting == GREETING_OK;
        if (!peer->greeted && greeting != GREETING_AWAITED)
            go_down(peer, OUTCOME_NOT_STARTED, route_is_local(peer->route) ? GREETING_GARBAGE : greeting,
                    problem.text);
        if (greeting != GREETING_OK)
            return;
    }
    struct frame frame;
    enum frame_status status = FRAME_PARTIAL;
    while ((status = frame_peek(input, FRAME_LIMIT_TO_ROUTER, &frame)) == FRAME_READY) {
        if (!take_frame(peer, &frame, &problem)) {
            reject_garbage(peer, problem.text);
            return;
        }
        frame_drain(input, &frame);
    }
    if (status == FRAME_BROKEN)
        reject_garbage(peer, "a frame of unknown type, or over the limit");
}

static void on_open(void *arg)
{
    struct peer *peer = arg;
    timer_start(peer->timer, GREETING_MS);
}

static void on_drained(void *arg)
{
    struct peer *peer = arg;
    if (peer->state == PEER_UP)
        tell_channels(peer, false);
}

static void on_end(void *arg, const struct link_end *end)
{
    struct peer *peer = arg;
    struct buf message = {};
    enum outcome outcome = end->outcome;
    const char *words = end->message;
    size_t length = strnlen(words, MOST_WORDS);
    struct evbuffer *input = link_input(peer->link);
    /* nologin and forced commands explain themselves on standard output. */
    if (outcome == OUTCOME_OK && !peer->greeted && length == 0 && evbuffer_get_length(input) > 0) {
        length = MIN(evbuffer_get_length(input), MOST_WORDS);
        words = allocated(evbuffer_pullup(input, (ev_ssize_t)length));
    }
    while (length > 0 && strchr("\r\n", words[length - 1]))
        length--;
    if (outcome == OUTCOME_OK && peer->state == PEER_UP) {
        outcome = OUTCOME_UNREACHABLE;
        buf_puts(&message, "the link closed");
    } else if (outcome == OUTCOME_OK) {
        outcome = OUTCOME_NOT_STARTED;
        buf_printf(&message,
                   "the gate, fleetgated, %s; the operator can check it with `fleetgate doctor`, and "
                   "renew it with `fleetgate deploy`",
                   evbuffer_get_length(input) > 0 ? "sent garbage in place of its greeting"
                                                  : "ended before its greeting");
    }
    if (end->outcome == OUTCOME_OK && length > 0)
        buf_puts(&message, ". The host said: ");
    text_escape(&message, words, length);
    go_down(peer, outcome, GREETING_OK, buf_text(&message));
    buf_free(&message);
}

static const struct link_handler link_handler = {on_open, on_input, on_drained, on_end};

/* The gate beside this program is of its own version. */
static struct link *spawn_local_gate(struct peer *peer)
{
    char *gate = program_path("fleetgated");
    struct strlist argv = {};
    strlist_adopt(&argv, gate ? gate : xstrdup(GATE_FOLDER_SECOND "/fleetgated"));
    strlist_add(&argv, "--serve");
    strlist_add(&argv, WIRE_VERSION);
    strlist_add(&argv, "--local");
    if (peer->router->options->config) {
        strlist_add(&argv, "--config");
        strlist_add(&argv, peer->router->options->config);
    }
    struct link *link = link_spawn(peer->router->transport, argv.items, &link_handler, peer);
    strlist_free(&argv);
    return link;
}

static void connect_peer(struct peer *peer)
{
    event_del(peer->timer);
    peer->state = PEER_CONNECTING;
    peer->greeted = false;
    peer->last_number = 0;
    peer->attempt_ms = now_ms();
    peer->link = route_is_local(peer->route)
                     ? spawn_local_gate(peer)
                     : link_open(peer->router->transport, peer->route, GATE_COMMAND, &link_handler, peer);
}

/* Silence is counted in pings, so that time spent suspended or asleep does not count. */
static void on_timer(evutil_socket_t, short, void *arg)
{
    struct peer *peer = arg;
    if (peer->state == PEER_DOWN) {
        connect_peer(peer);
    } else if (peer->state == PEER_CONNECTING) {
        go_down(peer, OUTCOME_NOT_STARTED, GREETING_OK,
                "the login worked, but in 10 s the gate, fleetgated, sent garbage or nothing in place of its "
                "greeting; the operator can check the host with `fleetgate doctor`");
    } else if (peer->silent_pings++ >= MOST_SILENT_PINGS) {
        go_down(peer, OUTCOME_UNREACHABLE, GREETING_OK, "the link went silent");
    } else {
        frame_write_empty(link_output(peer->link), FRAME_PING, 0);
        link_flush(peer->link);
        timer_start(peer->timer, LINK_PING_MS);
    }
}

struct peer *peer_new(struct router *router, struct route *route)
{
    struct peer *peer = xcalloc(1, sizeof(*peer));
    peer->router = router;
    peer->route = route;
    peer->timer = allocated(evtimer_new(router->base, on_timer, peer));
    TAILQ_INIT(&peer->channels);
    return peer;
}

void peer_join(struct peer *peer, struct channel *channel)
{
    channel_enter(channel, &peer->channels);
    channel->peer = peer;
    peer->retries_left = RETRIES;
    if (peer->state == PEER_DOWN)
        connect_peer(peer);
    else if (peer->state == PEER_UP)
        channel->handler->on_up(channel);
}

void peer_free(struct peer *peer, const char *why)
{
    if (peer->state == PEER_UP)
        link_flush(peer->link);
    drop_link(peer, &(struct link_failure){OUTCOME_SKIPPED, GREETING_OK, why});
    event_free(peer->timer);
    route_free(peer->route);
    strlist_free(&peer->names);
    free(peer->grants);
    free(peer->failure);
    free(peer);
}

bool peer_is_worth_waiting_for(const struct peer *peer)
{
    return !peer->slow || now_ms() - peer->attempt_ms < MOMENT_MS;
}

void peer_saw_progress(struct peer *peer)
{
    peer->silent_pings = 0;
}

bool peer_has_grant(const struct peer *peer, uint32_t session)
{
    for (size_t i = 0; i < peer->grant_count; i++)
        if (peer->grants[i] == session)
            return true;
    return false;
}

void peer_add_grant(struct peer *peer, uint32_t session)
{
    if (peer_has_grant(peer, session))
        return;
    peer->grants = xreallocarray(peer->grants, peer->grant_count + 1, sizeof(*peer->grants));
    peer->grants[peer->grant_count++] = session;
}

void peer_revoke(struct peer *peer, uint32_t session)
{
    size_t kept = 0;
    for (size_t i = 0; i < peer->grant_count; i++)
        if (session != 0 && peer->grants[i] != session)
            peer->grants[kept++] = peer->grants[i];
    if (kept == peer->grant_count)
        return;
    peer->grant_count = kept;
    frame_write_empty(link_output(peer->link), FRAME_REVOKE, session);
    link_flush(peer->link);
}

void peer_release_old_job(struct peer *peer, const struct attach *job)
{
    attach_write(link_output(peer->link), ++peer->last_number, job);
    frame_write_empty(link_output(peer->link), FRAME_RELEASE, peer->last_number);
    link_flush(peer->link);
}
