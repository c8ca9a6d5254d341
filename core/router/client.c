#include "core/router/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE (64 * KIB)
#define WRITE_AHEAD (512 * KIB)
#define SOCKET_BUFFER (1024 * 1024)
#define PAUSE_BACKLOG MIB
#define LINES_PER_TURN 16
#define STALL_MS 30000

/* A draft that waits its turn, and the lines that were sent after it. */
struct queued {
    TAILQ_ENTRY(queued) next;
    struct draft draft;
    struct evbuffer *after;
};

struct passed_fd {
    int fd;
    size_t at; /* a place in `input`, inside the line that it came with */
};

struct connection {
    int fd;
    const struct client_handler *handler;
    struct event *readable;
    struct event *writable;
    struct event *closed; /* made once the client has closed its writing side */
    struct buf input;
    size_t consumed;
    size_t searched; /* there is no newline from `consumed` up to here */
    bool skipping;   /* the rest of a line that was too long */
    bool paused;
    struct passed_fd passed[2];
    size_t passed_count;
    struct evbuffer *output;
    TAILQ_HEAD(queue, queued) queue;
    size_t queued_bytes;
};

size_t client_backlog(const struct client *client)
{
    return evbuffer_get_length(client->connection->output) + client->connection->queued_bytes;
}

void client_send_line(struct client *client, json_object *line, const char *raw, size_t length)
{
    struct connection *connection = client->connection;
    struct queued *last = TAILQ_LAST(&connection->queue, queue);
    struct evbuffer *out = last ? last->after : connection->output;
    size_t line_length = 0;
    const char *text = js_print(line, &line_length);
    evbuffer_add(out, text, line_length);
    evbuffer_add(out, "\n", 1);
    if (length > 0)
        evbuffer_add(out, raw, length);
    connection->queued_bytes += last ? line_length + 1 + length : 0;
    json_object_put(line);
    event_active(connection->writable, EV_WRITE, 0);
}

void client_send_draft(struct client *client, const struct draft *draft)
{
    struct connection *connection = client->connection;
    struct queued *queued = xcalloc(1, sizeof(*queued));
    queued->draft = *draft;
    queued->after = allocated(evbuffer_new());
    TAILQ_INSERT_TAIL(&connection->queue, queued, next);
    connection->queued_bytes += draft->text.len;
    event_active(connection->writable, EV_WRITE, 0);
}

static void dequeue(struct connection *connection, struct queued *queued, bool whole)
{
    TAILQ_REMOVE(&connection->queue, queued, next);
    connection->queued_bytes -= queued->draft.text.len + evbuffer_get_length(queued->after);
    evbuffer_add_buffer(connection->output, queued->after);
    evbuffer_free(queued->after);
    draft_free(&queued->draft, whole);
    free(queued);
}

/* Returns false if the client can no longer be written to. */
static bool write_some(struct connection *connection)
{
    struct queued *next = NULL;
    for (struct queued *queued = TAILQ_FIRST(&connection->queue); queued; queued = next) {
        next = TAILQ_NEXT(queued, next);
        if (!draft_write(&queued->draft, connection->output, WRITE_AHEAD))
            break;
        dequeue(connection, queued, true);
    }
    return evbuffer_get_length(connection->output) == 0 ||
           evbuffer_write(connection->output, connection->fd) >= 0 || errno == EAGAIN || errno == EINTR;
}

void client_close(struct client *client, const char *fault)
{
    struct connection *connection = client->connection;
    write_some(connection);
    connection->handler->on_gone(client, fault);
    struct queued *next = NULL;
    for (struct queued *queued = TAILQ_FIRST(&connection->queue); queued; queued = next) {
        next = TAILQ_NEXT(queued, next);
        dequeue(connection, queued, false);
    }
    for (size_t i = 0; i < connection->passed_count; i++)
        close(connection->passed[i].fd);
    if (connection->closed) {
        int copy = event_get_fd(connection->closed);
        event_free(connection->closed);
        close(copy);
    }
    event_free(connection->readable);
    event_free(connection->writable);
    close(connection->fd);
    evbuffer_free(connection->output);
    buf_free(&connection->input);
    free(connection);
    TAILQ_REMOVE(&client->router->clients, client, next);
    client->router->client_count--;
    free(client);
}

static void on_writable(evutil_socket_t, short events, void *arg)
{
    struct client *client = arg;
    struct connection *connection = client->connection;
    if (!(events & EV_WRITE) && client->streams == 0) {
        client_close(client, "it read nothing for 30 s; a client must read its replies");
        return;
    }
    if (!write_some(connection)) {
        client_close(client, NULL);
        return;
    }
    size_t backlog = client_backlog(client);
    if (backlog == 0 && connection->closed && client->owed == 0) {
        client_close(client, NULL);
        return;
    }
    if (backlog > 0)
        timer_start(connection->writable, STALL_MS);
    if (backlog >= PAUSE_BACKLOG)
        return;
    if (connection->paused) {
        connection->paused = false;
        event_add(connection->readable, NULL);
        event_active(connection->readable, EV_READ, 0);
    }
    connection->handler->on_drained(client);
}

/* Only POLLHUP tells a client that hung up from one that closed its writing side. */
static void on_closed(evutil_socket_t fd, short, void *arg)
{
    struct pollfd state = {.fd = fd};
    if (poll(&state, 1, 0) > 0)
        client_close(arg, NULL);
}

static void watch_for_hang_up(struct client *client)
{
    struct connection *connection = client->connection;
    /* On a copy, since libevent cannot mix edge and level triggers on one descriptor. */
    int copy = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        client_close(client, "the router has run out of descriptors");
        return;
    }
    event_del(connection->readable);
    connection->closed =
        allocated(event_new(client->router->base, copy, EV_READ | EV_ET | EV_PERSIST, on_closed, client));
    event_add(connection->closed, NULL);
    event_active(connection->writable, EV_WRITE, 0);
}

static void keep_passed_fds(struct connection *connection, struct msghdr *message)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(int)) <= header->cmsg_len; i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof(int), sizeof(int));
        /* The kernel ends a read with the data that a descriptor came with. */
        if (i == 0 && connection->passed_count < COUNT_OF(connection->passed))
            connection->passed[connection->passed_count++] =
                (struct passed_fd){fd, connection->input.len - 1};
        else
            close(fd);
    }
}

static ssize_t receive(struct connection *connection)
{
    char data[READ_SIZE];
    union {
        char bytes[CMSG_SPACE(sizeof(int))];
        struct cmsghdr aligned;
    } control;
    struct iovec room = {data, sizeof(data)};
    struct msghdr message = {
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};
    ssize_t got = recvmsg(connection->fd, &message, MSG_CMSG_CLOEXEC);
    if (got > 0) {
        buf_add(&connection->input, data, (size_t)got);
        keep_passed_fds(connection, &message);
    }
    return got;
}

/* The descriptor that came with the input before `end`, or -1. */
static int take_passed_fd(struct connection *connection, size_t end)
{
    int fd = -1;
    while (connection->passed_count > 0 && connection->passed[0].at < end) {
        if (fd >= 0)
            close(fd);
        fd = connection->passed[0].fd;
        connection->passed[0] = connection->passed[1];
        connection->passed_count--;
    }
    return fd;
}

static bool find_line_end(struct connection *connection)
{
    const char *start = buf_text(&connection->input);
    const char *newline =
        memchr(start + connection->searched, '\n', connection->input.len - connection->searched);
    connection->searched = newline ? (size_t)(newline - start) : connection->input.len;
    return newline != NULL;
}

/* Hands over the next line, or drops a piece of one that is too long. False if it needs more input. */
static bool serve_line(struct client *client)
{
    struct connection *connection = client->connection;
    bool whole = find_line_end(connection);
    const char *line = buf_text(&connection->input) + connection->consumed;
    size_t length = connection->searched - connection->consumed;
    bool too_long = length > REQUEST_LIMIT;
    if (!whole && !too_long && !connection->skipping)
        return false;
    connection->consumed = connection->searched += whole;
    int fd = take_passed_fd(connection, connection->consumed);
    if (!connection->skipping && (too_long || strspn(line, " \t\r") < length))
        connection->handler->on_line(client, too_long ? NULL : line, length, fd);
    else if (fd >= 0)
        close(fd);
    connection->skipping = !whole;
    return whole;
}

static void drop_consumed(struct connection *connection)
{
    struct buf *input = &connection->input;
    size_t gone = connection->consumed;
    if (gone == input->len)
        buf_free(input);
    else
        buf_drop_front(input, gone);
    for (size_t i = 0; i < connection->passed_count; i++)
        connection->passed[i].at -= gone;
    connection->searched -= gone;
    connection->consumed = 0;
}

static void on_readable(evutil_socket_t, short, void *arg)
{
    struct client *client = arg;
    struct connection *connection = client->connection;
    ssize_t got = find_line_end(connection) ? 1 : receive(connection);
    if (got < 0 && errno != EAGAIN && errno != EINTR) {
        client_close(client, NULL);
        return;
    }
    if (got == 0) {
        buf_putc(&connection->input, '\n');
        serve_line(client);
        watch_for_hang_up(client);
        return;
    }
    size_t served = 0;
    while (served < LINES_PER_TURN && serve_line(client))
        served++;
    drop_consumed(connection);
    /* More lines wait for a turn in which the socket takes replies, so that a flood holds nobody else up. */
    if (client_backlog(client) >= PAUSE_BACKLOG || find_line_end(connection)) {
        connection->paused = true;
        event_del(connection->readable);
        event_del(connection->writable);
        timer_start(connection->writable, STALL_MS);
    }
}

void client_start(struct router *router, int fd, const struct asker *asker,
                  const struct client_handler *handler)
{
    struct client *client = xcalloc(1, sizeof(*client));
    struct connection *connection = xcalloc(1, sizeof(*connection));
    *client = (struct client){.router = router, .asker = *asker, .connection = connection};
    client->asker.number = ++router->last_client_number;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER}, sizeof(int));
    connection->fd = fd;
    connection->handler = handler;
    connection->output = allocated(evbuffer_new());
    connection->readable = allocated(event_new(router->base, fd, EV_READ | EV_PERSIST, on_readable, client));
    connection->writable = allocated(event_new(router->base, fd, EV_WRITE, on_writable, client));
    TAILQ_INIT(&connection->queue);
    event_add(connection->readable, NULL);
    TAILQ_INSERT_TAIL(&router->clients, client, next);
    router->client_count++;
}
