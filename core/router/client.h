/* One client's connection: lines in, replies out, each within bounds. It is the session of a grant. */
#pragma once

#include "core/router/draft.h"
#include "core/router/state.h"

struct client;

/* Called from the loop, never from within client_send_*. */
struct client_handler {
    /* `line` is NULL if it was over the limit. `fd` came with it, or is -1; the callee owns it. */
    void (*on_line)(struct client *client, const char *line, size_t length, int fd);
    void (*on_drained)(struct client *client);
    /* The client is freed afterwards. `fault` is NULL if it simply hung up. */
    void (*on_gone)(struct client *client, const char *fault);
};

struct client {
    TAILQ_ENTRY(client) next;
    struct router *router;
    struct asker asker;
    LIST_HEAD(, waiter) waiters;
    size_t owed;    /* replies that are still to come; a half-closed connection stays open for them */
    size_t streams; /* of those, the ones that the client paces, for which it may stop reading */
    bool had_grant;
    struct connection *connection;
};

void client_start(struct router *router, int fd, const struct asker *asker,
                  const struct client_handler *handler);
/* Sends what the socket takes at once, calls on_gone, and frees the client. */
void client_close(struct client *client, const char *fault);

/* Takes over `line`, and follows it with `length` raw bytes. */
void client_send_line(struct client *client, json_object *line, const char *raw, size_t length);
/* Takes over the draft's contents. */
void client_send_draft(struct client *client, const struct draft *draft);
/* Bytes that wait for the client to read them. */
size_t client_backlog(const struct client *client);
