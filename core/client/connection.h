/* A session with the router. Only the connection_ask functions wait; other callers poll. */
#pragma once

#include "core/base/json.h"

#include <poll.h>

#define ANSWER_MS 10000 /* for what the router answers at once */

/* One of the two: a line of the protocol, or some of a command's streamed output. */
struct arrival {
    json_object *message; /* the caller's to release */
    const char *output;   /* lives until the next call on the connection */
    size_t length;
    bool of_stderr;
};

struct connection;

/* A request with a new id. */
json_object *new_request(const char *action) NEVER_NULL;
/* For up to `length` bytes of a job's output. `host` may be NULL if the job has only one. */
json_object *new_page_request(const char *job, const char *host, bool of_stderr, uint64_t offset,
                              size_t length) NEVER_NULL;

/* `socket_option` is as for socket_path. NULL with a problem. */
struct connection *connection_open(const char *socket_option, struct problem *problem);
/* Accepts NULL. */
void connection_close(struct connection *connection);

/* Stamps the time on the request and queues it, with a copy of `source_fd` unless that is -1. */
bool connection_send(struct connection *connection, json_object *request, int source_fd,
                     struct problem *problem);

/* Queues a cancel. The job's own reply tells how it ended. */
void connection_cancel_job(struct connection *connection, const char *job);
struct pollfd connection_pollfd(const struct connection *connection);
/* Reads and writes as poll's `revents` allow. */
void connection_transfer(struct connection *connection, short revents);
/* Lets streamed standard output go straight into this pipe, without becoming arrivals. 0 ends that. */
void connection_shortcut(struct connection *connection, int pipe);
/* False when nothing more has come. */
bool connection_next(struct connection *connection, struct arrival *arrival);
/* Why nothing more will come, once connection_next is false; NULL while the connection lives. */
const char *connection_failure(const struct connection *connection);

/* Takes over the request, sends it and waits for its reply. NULL with a problem, also for a refusal. */
json_object *connection_ask(struct connection *connection, json_object *request, int patience_ms,
                            struct problem *problem);
/* The same for a new_page_request. Its bytes come raw, which is several times as fast as base64 in JSON. */
json_object *connection_ask_for_page(struct connection *connection, json_object *request, struct buf *bytes,
                                     struct problem *problem);
