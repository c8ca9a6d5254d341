/* Writing to the MCP client, in the shapes of each request's era. */
#pragma once

#include "core/client/mcp_message.h"
#include "core/client/outlet.h"

struct batch;

/* The duty to answer one request. Exactly one of the answer_ calls ends it. */
struct answer {
    struct outlet *out;
    json_object *id;
    bool modern;
    struct batch *batch; /* NULL: the request came alone */
};

/* The replies go out as one array, once the batch is closed and all its answers have ended. */
struct batch *batch_open(struct outlet *out);
void batch_close(struct batch *batch);

struct answer answer_begin(struct outlet *out, const struct mcp_message *message, struct batch *batch);
/* These take over `result` and `data`, which may be NULL. */
void answer_result(struct answer *answer, json_object *result);
/* For the methods whose modern results say how long they may be cached. */
void answer_listing(struct answer *answer, json_object *result);
void answer_error(struct answer *answer, enum mcp_error code, const char *message, json_object *data);
void answer_tool(struct answer *answer, const struct buf *text, bool is_error);
/* For a request that was cancelled. */
void answer_nothing(struct answer *answer);

void notify_progress(struct outlet *out, json_object *token, int64_t progress, const char *message);
json_object *server_info(void) NEVER_NULL;
