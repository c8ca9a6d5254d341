#include "core/client/mcp_output.h"

#include "core/base/version.h"

#include <stdlib.h>

struct batch {
    struct outlet *out;
    json_object *replies;
    size_t holders;
};

static void send_line(struct outlet *out, json_object *message)
{
    size_t length = 0;
    const char *text = js_print(message, &length);
    struct buf line = {};
    buf_add(&line, text, length);
    buf_putc(&line, '\n');
    outlet_flush(out, &line);
    json_object_put(message);
}

struct batch *batch_open(struct outlet *out)
{
    struct batch *batch = xcalloc(1, sizeof(*batch));
    *batch = (struct batch){.out = out, .replies = js_array(), .holders = 1};
    return batch;
}

void batch_close(struct batch *batch)
{
    if (--batch->holders > 0)
        return;
    if (js_length(batch->replies) > 0)
        send_line(batch->out, json_object_get(batch->replies));
    json_object_put(batch->replies);
    free(batch);
}

struct answer answer_begin(struct outlet *out, const struct mcp_message *message, struct batch *batch)
{
    if (batch)
        batch->holders++;
    return (struct answer){out, json_object_get(message->id), message->version != NULL, batch};
}

void answer_nothing(struct answer *answer)
{
    json_object_put(answer->id);
    if (answer->batch)
        batch_close(answer->batch);
    *answer = (struct answer){};
}

static json_object *new_message(void)
{
    json_object *message = js_object();
    js_set_string(message, "jsonrpc", "2.0");
    return message;
}

static void answer_with(struct answer *answer, const char *key, json_object *value)
{
    json_object *reply = new_message();
    if (answer->id) /* clients refuse a null one */
        js_set(reply, "id", json_object_get(answer->id));
    js_set(reply, key, value);
    if (answer->batch)
        js_append(answer->batch->replies, reply);
    else
        send_line(answer->out, reply);
    answer_nothing(answer);
}

json_object *server_info(void)
{
    json_object *info = js_object();
    js_set_string(info, "name", "fleetgate");
    js_set_string(info, "version", FLEETGATE_VERSION);
    return info;
}

void answer_result(struct answer *answer, json_object *result)
{
    if (answer->modern) {
        js_set_string(result, "resultType", "complete");
        js_set(js_set(result, "_meta", js_object()), "io.modelcontextprotocol/serverInfo", server_info());
    }
    answer_with(answer, "result", result);
}

void answer_listing(struct answer *answer, json_object *result)
{
    if (answer->modern) {
        js_set_int(result, "ttlMs", 0);
        js_set_string(result, "cacheScope", "private");
    }
    answer_result(answer, result);
}

void answer_error(struct answer *answer, enum mcp_error code, const char *message, json_object *data)
{
    json_object *error = js_object();
    js_set_int(error, "code", code);
    js_set_string(error, "message", message);
    if (data)
        js_set(error, "data", data);
    answer_with(answer, "error", error);
}

/* One text block: structured content would hide it from the model in some clients. */
void answer_tool(struct answer *answer, const struct buf *text, bool is_error)
{
    json_object *result = js_object();
    json_object *block = js_append(js_set(result, "content", js_array()), js_object());
    js_set_string(block, "type", "text");
    js_set(block, "text", js_text(buf_text(text), text->len));
    if (is_error)
        js_set_bool(result, "isError", true);
    answer_result(answer, result);
}

void notify_progress(struct outlet *out, json_object *token, int64_t progress, const char *message)
{
    json_object *notification = new_message();
    js_set_string(notification, "method", "notifications/progress");
    json_object *params = js_set(notification, "params", js_object());
    js_set(params, "progressToken", json_object_get(token));
    js_set_int(params, "progress", progress);
    js_set_string(params, "message", message);
    send_line(out, notification);
}
