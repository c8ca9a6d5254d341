#include "core/client/mcp_message.h"

#include "core/client/loose_json.h"
#include "core/client/reply.h"

#include <string.h>

#define META "io.modelcontextprotocol/"
#define LONG_LINE (2 * MIB)
#define MOST_VALUES_IN_LONG_LINE 200000

/*
 * A long line can only be refused, but is parsed for the id that the refusal needs. That is cheap for text,
 * whereas a small value takes hundreds of times its size.
 */
static bool is_too_big(const char *line, size_t length)
{
    if (length <= LONG_LINE || length > MCP_LINE_LIMIT)
        return length > MCP_LINE_LIMIT;
    size_t values = 0;
    for (size_t at = 0; at < length; at++)
        values += line[at] == ',' || line[at] == '{' || line[at] == '[';
    return values > MOST_VALUES_IN_LONG_LINE;
}

json_object *mcp_parse_line(const char *line, size_t length, struct problem *problem)
{
    if (!is_too_big(line, length))
        return loose_parse(line, length, problem);
    problem_set(problem, "the message is far over a request's limit of 1 MiB");
    return NULL;
}

static json_object *string_or_number(json_object *object, const char *key)
{
    json_object *value = json_object_object_get(object, key);
    json_type type = json_object_get_type(value);
    return type == json_type_string || type == json_type_int ? value : NULL;
}

static enum mcp_error read_meta(json_object *meta, struct mcp_message *message, struct problem *problem)
{
    json_object *client = js_member(meta, META "clientInfo", json_type_object);
    if (!client)
        client = js_member(message->params, "clientInfo", json_type_object);
    message->client_name = js_string(client, "name");
    message->progress_token = string_or_number(meta, "progressToken");
    message->version = js_string(meta, META "protocolVersion");
    if (!message->wants_reply || !json_object_object_get_ex(meta, META "protocolVersion", NULL))
        return MCP_NO_ERROR;
    if (message->version && strcmp(message->version, MCP_MODERN_VERSION) != 0) {
        problem_set(problem, "unsupported protocol version");
        return MCP_UNSUPPORTED_VERSION;
    }
    if (message->version && js_member(meta, META "clientCapabilities", json_type_object))
        return MCP_NO_ERROR;
    problem_set(problem,
                "_meta needs a string " META "protocolVersion and an object " META "clientCapabilities");
    return MCP_INVALID_PARAMS;
}

enum mcp_error mcp_read_message(json_object *json, struct mcp_message *message, struct problem *problem)
{
    *message = (struct mcp_message){.wants_reply = true, .id = string_or_number(json, "id")};
    bool has_id = json_object_object_get_ex(json, "id", NULL);
    bool is_response =
        json_object_object_get_ex(json, "result", NULL) || json_object_object_get_ex(json, "error", NULL);
    if (is_response && !json_object_object_get_ex(json, "method", NULL)) {
        message->wants_reply = false;
        return MCP_NO_ERROR;
    }
    if (!field_is(json, "jsonrpc", "2.0") || !js_get_plain(json, "method", KIB, &message->method, problem) ||
        !message->method || (has_id && !message->id)) {
        problem_set(problem,
                    "a request needs \"jsonrpc\": \"2.0\", a method, and a string or integer as its id");
        return MCP_INVALID_REQUEST;
    }
    message->wants_reply = has_id;
    if (!js_get(json, "params", json_type_object, &message->params, problem))
        return MCP_INVALID_PARAMS;
    return read_meta(js_member(message->params, "_meta", json_type_object), message, problem);
}
