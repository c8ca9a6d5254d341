#include "core/router/agent.h"

#include "transport/agent_socket.h"

#include <stdlib.h>

#define MOST_OPEN 16
#define BACKLOG_LIMIT (512 * KIB)

struct agent_connection {
    struct run *run; /* NULL while its number is free */
    uint8_t number;
    struct bufferevent *socket; /* NULL once this end has sent its AGENT_CLOSE */
    struct evbuffer *requests;  /* while there is a socket */
};

struct agent_relay {
    struct agent_connection connections[UINT8_MAX + 1];
    size_t open;
};

bool agent_is_available(void)
{
    const char *path = getenv("SSH_AUTH_SOCK");
    return path && path[0] != '\0';
}

static void send_frame(struct agent_connection *connection, enum frame_type type, const void *data,
                       size_t length)
{
    struct channel *channel = &connection->run->channel;
    frame_write(channel_output(channel), &(struct frame){.type = type,
                                                         .job = channel->number,
                                                         .stream = connection->number,
                                                         .payload = data,
                                                         .length = length});
    channel_flush(channel);
}

static void free_socket(struct agent_connection *connection)
{
    bufferevent_free(connection->socket);
    evbuffer_free(connection->requests);
    connection->socket = NULL;
}

static void close_socket(struct agent_connection *connection)
{
    free_socket(connection);
    connection->run->agent->open--;
    send_frame(connection, FRAME_AGENT_CLOSE, NULL, 0);
}

static void on_agent_data(struct bufferevent *socket, void *arg)
{
    struct agent_connection *connection = arg;
    char data[16 * KIB];
    for (size_t got = 0; (got = bufferevent_read(socket, data, sizeof(data))) > 0;)
        send_frame(connection, FRAME_AGENT_DATA, data, got);
    if (evbuffer_get_length(channel_output(&connection->run->channel)) > FRAME_WINDOW)
        close_socket(connection);
}

static void on_agent_end(struct bufferevent *, short, void *connection)
{
    close_socket(connection);
}

static void open_socket(struct agent_connection *connection)
{
    struct run *run = connection->run;
    const char *path = route_forwarded_agent(run->channel.peer->route);
    int fd = run->agent->open < MOST_OPEN ? connect_to_agent(path) : -1;
    if (fd < 0) {
        send_frame(connection, FRAME_AGENT_CLOSE, NULL, 0);
        return;
    }
    connection->socket = allocated(bufferevent_socket_new(run->job->router->base, fd, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(connection->socket, on_agent_data, NULL, on_agent_end, connection);
    bufferevent_enable(connection->socket, EV_READ);
    connection->requests = allocated(evbuffer_new());
    run->agent->open++;
}

/*
 * A host may list keys and have them sign. The agent takes this socket for a local one, so it would also let
 * the host remove keys, lock it, load a PKCS#11 library, or use a key that is bound to other destinations.
 * Such a request is replaced by one that the agent refuses, which keeps the answers in order.
 */
static bool pass_requests(struct agent_connection *connection, const struct frame *frame)
{
    struct buf request = {};
    evbuffer_add(connection->requests, frame->payload, frame->length);
    while (agent_message_take(connection->requests, &request)) {
        if (request.len == 0)
            return evbuffer_get_length(bufferevent_get_output(connection->socket)) <= BACKLOG_LIMIT;
        if (request.data[0] != AGENT_LIST && request.data[0] != AGENT_SIGN) {
            buf_truncate(&request, 0);
            buf_putc(&request, AGENT_FAILURE);
        }
        agent_message_send(connection->socket, &request);
    }
    return false;
}

bool agent_take(struct run *run, const struct frame *frame, struct problem *problem)
{
    const struct job *job = run->job;
    if (job->request && !request_fields(job->request)->forward_agent)
        return fail(problem, "a call to the SSH agent that was not approved");
    if (evbuffer_get_length(channel_output(&run->channel)) > 4 * FRAME_WINDOW)
        return fail(problem, "calls to the SSH agent whose replies it does not read");
    if (!run->agent)
        run->agent = xcalloc(1, sizeof(*run->agent));
    struct agent_connection *connection = &run->agent->connections[frame->stream];
    if (!connection->run) {
        *connection = (struct agent_connection){.run = run, .number = frame->stream};
        if (frame->type == FRAME_AGENT_DATA && job->approval && !job->halted)
            open_socket(connection);
        else
            send_frame(connection, FRAME_AGENT_CLOSE, NULL, 0);
    }
    if (connection->socket && (frame->type == FRAME_AGENT_CLOSE || !pass_requests(connection, frame)))
        close_socket(connection);
    if (frame->type == FRAME_AGENT_CLOSE)
        connection->run = NULL;
    return true;
}

void agent_stop(struct run *run)
{
    for (size_t i = 0; run->agent && i < COUNT_OF(run->agent->connections); i++)
        if (run->agent->connections[i].socket)
            free_socket(&run->agent->connections[i]);
    free(run->agent);
    run->agent = NULL;
}
