#include "core/client/connection.h"

#include "core/base/encode.h"
#include "core/base/packet.h"
#include "core/base/paths.h"
#include "core/client/inbox.h"
#include "core/client/peer.h"
#include "core/client/reply.h"
#include "core/request/request.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#define EVENT_READ 256 /* the line before some output, and little of that output */
#define QUEUE_LIMIT (16 * MIB)
#define REPLY_LIMIT (512 * MIB) /* all the output that the router keeps, in base64, and its wrapping */

struct outgoing {
    STAILQ_ENTRY(outgoing) next;
    struct buf line;
    size_t sent;
    int source_fd;
};

struct connection {
    int fd;
    const char *failure;
    STAILQ_HEAD(, outgoing) queue;
    size_t queued;
    struct inbox inbox;
    size_t output_left; /* raw bytes that come before the next line */
    bool of_stderr;
    int shortcut; /* a pipe, or 0 */
};

json_object *new_request(const char *action)
{
    char id[UUID_SIZE];
    random_uuid(id);
    json_object *request = js_object();
    js_set_string(request, "id", id);
    js_set_string(request, "action", action);
    return request;
}

json_object *new_page_request(const char *job, const char *host, bool of_stderr, uint64_t offset,
                              size_t length)
{
    json_object *request = new_request("wait");
    js_set_string(request, "job", job);
    js_set_string(request, "host", host);
    json_object *page = js_set(request, "page", js_object());
    js_set_string(page, "stream", of_stderr ? "stderr" : "stdout");
    js_set_int(page, "offset", (int64_t)offset);
    js_set_int(page, "length", (int64_t)MIN(length, MIB));
    return request;
}

struct connection *connection_open(const char *socket_option, struct problem *problem)
{
    char *path = socket_path(socket_option);
    int fd = peer_connect(path, problem);
    free(path);
    if (fd < 0)
        return NULL;
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->fd = fd;
    STAILQ_INIT(&connection->queue);
    return connection;
}

static void drop_first(struct connection *connection)
{
    struct outgoing *first = STAILQ_FIRST(&connection->queue);
    STAILQ_REMOVE_HEAD(&connection->queue, next);
    connection->queued -= first->line.len;
    if (first->source_fd >= 0)
        close(first->source_fd);
    buf_free(&first->line);
    free(first);
}

void connection_close(struct connection *connection)
{
    if (!connection)
        return;
    while (!STAILQ_EMPTY(&connection->queue))
        drop_first(connection);
    close(connection->fd);
    inbox_free(&connection->inbox);
    free(connection);
}

static ssize_t send_some(int fd, const struct outgoing *outgoing)
{
    struct iovec rest = {outgoing->line.data + outgoing->sent, outgoing->line.len - outgoing->sent};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
    int source_fd = outgoing->sent == 0 ? outgoing->source_fd : -1;
    return packet_send(fd, message, source_fd, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void flush(struct connection *connection)
{
    for (struct outgoing *first; (first = STAILQ_FIRST(&connection->queue));) {
        ssize_t sent = send_some(connection->fd, first);
        if (sent < 0 && errno == EAGAIN)
            return;
        /* The reading side then finds the end, after any last words of the router. */
        if (sent < 0)
            shutdown(connection->fd, SHUT_RDWR);
        if (sent < 0 || (first->sent += (size_t)sent) == first->line.len)
            drop_first(connection);
    }
}

bool connection_send(struct connection *connection, json_object *request, int source_fd,
                     struct problem *problem)
{
    char now[TIME_TEXT_SIZE];
    time_now_text(now);
    js_set_string(request, "time", now);
    size_t length = 0;
    const char *line = js_print(request, &length);
    if (length >= REQUEST_LIMIT)
        return fail(
            problem,
            "the request has %zu bytes, over the limit of 1 MiB. Send large content from a file, with "
            "`fleetgate copy` or as edit_file's \"source\"",
            length);
    if (connection->queued + length > QUEUE_LIMIT)
        return fail(problem, "the console is not reading requests; ask the operator whether it is suspended");
    int copy = source_fd >= 0 ? fcntl(source_fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (source_fd >= 0 && copy < 0)
        return fail(problem, "cannot pass the source on: %s", strerror(errno));

    struct outgoing *outgoing = xcalloc(1, sizeof(*outgoing));
    outgoing->source_fd = copy;
    buf_add(&outgoing->line, line, length);
    buf_putc(&outgoing->line, '\n');
    connection->queued += outgoing->line.len;
    STAILQ_INSERT_TAIL(&connection->queue, outgoing, next);
    flush(connection);
    return true;
}

void connection_cancel_job(struct connection *connection, const char *job)
{
    json_object *request = new_request("cancel");
    js_set_string(request, "job", job);
    js_set_int(js_set(request, "reply", js_object()), "fold", 1); /* nobody reads the reply */
    connection_send(connection, request, -1, &(struct problem){});
    json_object_put(request);
}

struct pollfd connection_pollfd(const struct connection *connection)
{
    return (struct pollfd){.fd = connection->fd, .events = POLLIN | (connection->queued > 0 ? POLLOUT : 0)};
}

void connection_shortcut(struct connection *connection, int pipe)
{
    connection->shortcut = pipe;
}

/* Whatever stops this, a full or broken pipe included, is left to the ordinary way to deal with. */
static bool take_shortcut(struct connection *connection)
{
    if (!connection->shortcut || connection->output_left == 0 || connection->of_stderr ||
        inbox_waiting(&connection->inbox) > 0)
        return false;
    ssize_t moved =
        splice(connection->fd, NULL, connection->shortcut, NULL, connection->output_left, SPLICE_F_NONBLOCK);
    connection->output_left -= (size_t)MAX(moved, 0);
    return moved > 0;
}

void connection_transfer(struct connection *connection, short revents)
{
    if (revents & POLLOUT)
        flush(connection);
    if (!(revents & ~POLLOUT) || take_shortcut(connection))
        return;
    bool at_event = connection->shortcut && connection->output_left + inbox_waiting(&connection->inbox) == 0;
    if (inbox_waiting(&connection->inbox) > REPLY_LIMIT)
        connection->failure = "the console sent a line without end";
    else if (inbox_read(&connection->inbox, connection->fd, at_event ? EVENT_READ : INBOX_READ) <= 0)
        connection->failure = "the console closed the connection";
}

bool connection_next(struct connection *connection, struct arrival *arrival)
{
    *arrival = (struct arrival){};
    while (connection->output_left == 0) {
        size_t length = 0;
        struct problem ignored;
        const char *line = inbox_line(&connection->inbox, &length);
        json_object *message = line ? js_parse(line, length, &ignored) : NULL;
        if (line && !message)
            connection->failure = "what listens at the socket does not speak fleetgate's protocol";
        if (!field_is(message, "event", "output"))
            return (arrival->message = message) != NULL;
        connection->output_left = (size_t)js_int(message, "bytes");
        connection->of_stderr = field_is(message, "stream", "stderr");
        json_object_put(message);
    }
    arrival->of_stderr = connection->of_stderr;
    arrival->length = inbox_take(&connection->inbox, connection->output_left, &arrival->output);
    connection->output_left -= arrival->length;
    return arrival->length > 0;
}

const char *connection_failure(const struct connection *connection)
{
    return connection->failure;
}

static json_object *await_reply(struct connection *connection, const char *id, int64_t deadline,
                                struct buf *output, struct problem *problem)
{
    for (;;) {
        for (struct arrival arrival; connection_next(connection, &arrival);
             json_object_put(arrival.message)) {
            if (arrival.message && reply_answers(arrival.message, id))
                return arrival.message;
            if (output)
                buf_add(output, arrival.output, arrival.length);
        }
        int64_t left = deadline - now_ms();
        if (connection->failure || left <= 0) {
            problem_set(problem, "%s", connection->failure ? connection->failure : CONSOLE_SILENT);
            return NULL;
        }
        struct pollfd ready = connection_pollfd(connection);
        if (poll(&ready, 1, (int)left) > 0)
            connection_transfer(connection, ready.revents);
    }
}

static json_object *ask(struct connection *connection, json_object *request, int patience_ms,
                        struct buf *output, struct problem *problem)
{
    json_object *reply = NULL;
    if (connection_send(connection, request, -1, problem))
        reply = await_reply(connection, js_string(request, "id"), now_ms() + patience_ms, output, problem);
    json_object_put(request);
    if (!reply || field_is(reply, "status", "ok"))
        return reply;
    problem_set(problem, "%s", field_text(reply, "message"));
    json_object_put(reply);
    return NULL;
}

json_object *connection_ask(struct connection *connection, json_object *request, int patience_ms,
                            struct problem *problem)
{
    return ask(connection, request, patience_ms, NULL, problem);
}

json_object *connection_ask_for_page(struct connection *connection, json_object *request, struct buf *bytes,
                                     struct problem *problem)
{
    js_set_bool(js_set(request, "reply", js_object()), "stream", true);
    connection_shortcut(connection, 0);
    return ask(connection, request, ANSWER_MS, bytes, problem);
}
