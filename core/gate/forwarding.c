#include "core/gate/forwarding.h"

#include "core/gate/descriptors.h"
#include "core/gate/procfs.h"
#include "core/gate/sockets.h"
#include "core/request/step.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_CONNECTIONS 16
#define MOST_ANCESTORS 64
#define UNANSWERED_LIMIT (512 * KIB) /* twice the agent's largest message, in either direction */
#define FOLDER_PATTERN "/tmp/fleetgate-agent-XXXXXX"
#define VARIABLE "SSH_AUTH_SOCK="

struct connection {
    struct forwarding *forwarding;
    struct bufferevent *socket; /* NULL once this end has closed */
    size_t unanswered;
    bool router_is_open; /* it has had data, and has not yet sent its AGENT_CLOSE */
};

struct forwarding {
    struct peer *link; /* NULL after the hang-up */
    uint32_t job;
    char folder[sizeof(FOLDER_PATTERN)];
    char variable[sizeof(VARIABLE FOLDER_PATTERN "/socket")];
    struct event *listener;
    pid_t sessions[STEP_MOST_STAGES];
    size_t session_count;
    struct connection connections[MOST_CONNECTIONS];
};

static void send_frame(struct connection *connection, enum frame_type type, const char *data, size_t length)
{
    struct forwarding *forwarding = connection->forwarding;
    struct frame frame = {
        .type = type,
        .job = forwarding->job,
        .stream = (uint8_t)(connection - forwarding->connections),
        .length = length,
        .payload = data,
    };
    peer_send(forwarding->link, &frame);
}

static void close_connection(struct connection *connection)
{
    if (!connection->socket)
        return;
    bufferevent_free(connection->socket);
    connection->socket = NULL;
    if (connection->router_is_open)
        send_frame(connection, FRAME_AGENT_CLOSE, NULL, 0);
}

static void on_request(struct bufferevent *socket, void *arg)
{
    struct connection *connection = arg;
    struct evbuffer *input = bufferevent_get_input(socket);
    size_t length = evbuffer_get_length(input);
    connection->unanswered += length;
    if (connection->unanswered > UNANSWERED_LIMIT) {
        close_connection(connection);
        return;
    }
    connection->router_is_open = true;
    send_frame(connection, FRAME_AGENT_DATA, (char *)evbuffer_pullup(input, -1), length);
    evbuffer_drain(input, length);
}

static void on_closed(struct bufferevent *, short, void *connection)
{
    close_connection(connection);
}

static bool belongs_to_job(const struct forwarding *forwarding, pid_t pid)
{
    for (int depth = 0; depth < MOST_ANCESTORS && pid > 1; depth++) {
        pid_t session = getsid(pid);
        for (size_t i = 0; i < forwarding->session_count; i++)
            if (forwarding->sessions[i] == session)
                return true;
        pid = process_facts(pid).parent;
    }
    return false;
}

static void on_connection(evutil_socket_t, short, void *arg)
{
    struct forwarding *forwarding = arg;
    pid_t pid = 0;
    int fd = accept_from_own_account(forwarding->listener, &pid);
    if (fd < 0)
        return;
    struct connection *connection = forwarding->connections;
    struct connection *end = connection + MOST_CONNECTIONS;
    while (connection < end && (connection->socket || connection->router_is_open))
        connection++;
    if (connection == end || !belongs_to_job(forwarding, pid)) {
        close(fd);
        return;
    }
    struct event_base *base = event_get_base(forwarding->listener);
    *connection = (struct connection){
        .forwarding = forwarding,
        .socket = allocated(bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE)),
    };
    bufferevent_setcb(connection->socket, on_request, NULL, on_closed, connection);
    bufferevent_enable(connection->socket, EV_READ);
}

void forwarding_frame(struct forwarding *forwarding, const struct frame *frame)
{
    if (frame->stream >= MOST_CONNECTIONS)
        return;
    struct connection *connection = &forwarding->connections[frame->stream];
    if (!connection->router_is_open)
        return;
    if (frame->type == FRAME_AGENT_CLOSE) {
        close_connection(connection);
        connection->router_is_open = false;
    } else if (connection->socket) {
        connection->unanswered = 0;
        if (evbuffer_get_length(bufferevent_get_output(connection->socket)) > UNANSWERED_LIMIT ||
            bufferevent_write(connection->socket, frame->payload, frame->length) != 0)
            close_connection(connection);
    }
}

struct forwarding *forwarding_new(struct event_base *base, struct peer *link, uint32_t job,
                                  struct problem *problem)
{
    struct forwarding *forwarding = xcalloc(1, sizeof(*forwarding));
    *forwarding = (struct forwarding){.link = link, .job = job, .folder = FOLDER_PATTERN};
    bool has_folder = mkdtemp(forwarding->folder) != NULL;
    snprintf(forwarding->variable, sizeof(forwarding->variable), VARIABLE "%s/socket", forwarding->folder);
    int fd =
        has_folder ? bound_socket(SOCK_STREAM, path_address(forwarding->variable + strlen(VARIABLE))) : -1;
    if (fd >= 0) {
        forwarding->listener = watch_readable(base, fd, on_connection, forwarding);
        return forwarding;
    }
    problem_set(problem, "cannot make the forwarded agent's socket in /tmp: %s", strerror(errno));
    if (has_folder)
        rmdir(forwarding->folder);
    free(forwarding);
    return NULL;
}

const char *forwarding_variable(const struct forwarding *forwarding)
{
    return forwarding->variable;
}

void forwarding_admit(struct forwarding *forwarding, pid_t session)
{
    if (forwarding->session_count < COUNT_OF(forwarding->sessions))
        forwarding->sessions[forwarding->session_count++] = session;
}

void forwarding_end_step(struct forwarding *forwarding)
{
    forwarding->session_count = 0;
    for (size_t i = 0; i < MOST_CONNECTIONS; i++)
        close_connection(&forwarding->connections[i]);
}

void forwarding_hang_up(struct forwarding *forwarding)
{
    if (!forwarding->link)
        return;
    forwarding_end_step(forwarding);
    close_watched(&forwarding->listener);
    unlink(forwarding->variable + strlen(VARIABLE));
    rmdir(forwarding->folder);
    forwarding->link = NULL;
}

void forwarding_free(struct forwarding *forwarding)
{
    if (forwarding)
        forwarding_hang_up(forwarding);
    free(forwarding);
}
