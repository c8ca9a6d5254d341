/* Follows a job's stdout on one host, page by page: the router streams only to the client that sent it. */
#pragma once

#include "core/base/encode.h"
#include "core/client/connection.h"

/* Start with {.wanted = true}, and ask for progress. */
struct tail {
    bool wanted;
    bool running;
    uint64_t shown;
    char asked[UUID_SIZE]; /* the id of the open request, or "" */
    int64_t next_ask;
};

/* Sends the request for the next page, if it is time. */
void tail_ask(struct tail *tail, struct connection *connection, const char *job);
/* For every message. Appends a page's bytes, and returns how many before them were not kept. */
uint64_t tail_take(struct tail *tail, json_object *message, struct buf *bytes);
