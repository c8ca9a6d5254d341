#include "core/client/mcp_server.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/client/inbox.h"
#include "core/client/mcp_calls.h"
#include "core/client/mcp_catalog.h"
#include "core/client/mcp_result.h"
#include "core/client/overview.h"
#include "core/client/reply.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINGER_MS 300 /* after the input ends, for the answers that are nearly there */
#define MOST_IN_BATCH 256
#define NAME_LIMIT 64

struct server {
    struct outlet out;
    struct inbox inbox;
    bool skipping_line;
    struct calls *calls;
    json_object *tools;
    char *client_name;
    size_t budget;
};

static void initialize(struct server *server, const struct mcp_message *message, struct answer *answer)
{
    struct plan plan = {SHAPE_INITIALIZE, json_object_get(message->params), .needs_host_list = true};
    calls_start(server->calls, *answer, plan, NULL);
}

static json_object *modern_versions(void)
{
    json_object *versions = js_array();
    js_append(versions, js_text(MCP_MODERN_VERSION, strlen(MCP_MODERN_VERSION)));
    return versions;
}

/* Clients ask this of a process that they then throw away, so it leaves the router alone. */
static void discover(struct server *, const struct mcp_message *, struct answer *answer)
{
    json_object *hosts = overview_local_hosts();
    json_object *result = result_introduction(hosts);
    json_object_put(hosts);
    js_set(result, "supportedVersions", modern_versions());
    answer_listing(answer, result);
}

static void ping(struct server *, const struct mcp_message *, struct answer *answer)
{
    answer_result(answer, js_object());
}

static void list_tools(struct server *server, const struct mcp_message *, struct answer *answer)
{
    json_object *result = js_object();
    js_set(result, "tools", json_object_get(server->tools));
    answer_listing(answer, result);
}

static void call_tool(struct server *server, const struct mcp_message *message, struct answer *answer)
{
    struct problem problem;
    json_object *arguments = NULL, *tool = catalog_find(server->tools, field_text(message->params, "name"));
    if (!tool)
        problem_set(&problem, "unknown tool \"%.64s\"", field_text(message->params, "name"));
    if (!tool || !js_get(message->params, "arguments", json_type_object, &arguments, &problem)) {
        answer_error(answer, MCP_INVALID_PARAMS, problem.text, NULL);
        return;
    }
    struct plan plan;
    if (!plan_tool_call(tool, arguments, &plan, &problem)) {
        problem_set(&problem, "NOT RUN, invalid request: %s", problem.text);
        result_from_failure(answer, &plan, problem.text, server->budget);
        plan_free(&plan);
        return;
    }
    if (field_is(plan.request, "action", "exec") && !json_object_object_get(plan.request, "requester"))
        js_set_string(plan.request, "requester", server->client_name);
    calls_start(server->calls, *answer, plan, message->progress_token);
}

static void list_resources(struct server *, const struct mcp_message *, struct answer *answer)
{
    json_object *result = js_object();
    json_object *resource = js_append(js_set(result, "resources", js_array()), js_object());
    js_set_string(resource, "uri", HOSTS_URI);
    js_set_string(resource, "name", "hosts");
    js_set_string(resource, "description", "The known hosts and groups");
    js_set_string(resource, "mimeType", "text/plain");
    answer_listing(answer, result);
}

static void list_templates(struct server *, const struct mcp_message *, struct answer *answer)
{
    json_object *result = js_object();
    js_set(result, "resourceTemplates", js_array());
    answer_listing(answer, result);
}

static void read_resource(struct server *server, const struct mcp_message *message, struct answer *answer)
{
    const char *uri = js_string(message->params, "uri");
    if (uri && strcmp(uri, HOSTS_URI) == 0) {
        calls_start(server->calls, *answer, (struct plan){SHAPE_RESOURCE, .needs_host_list = true}, NULL);
        return;
    }
    json_object *data = js_object();
    js_set_string(data, "uri", uri);
    answer_error(answer, answer->modern || !uri ? MCP_INVALID_PARAMS : MCP_UNKNOWN_RESOURCE,
                 "unknown resource; the only one is " HOSTS_URI, data);
}

static void dispatch(struct server *server, const struct mcp_message *message, struct answer *answer)
{
    static const struct {
        const char *name;
        bool legacy, modern;
        void (*serve)(struct server *server, const struct mcp_message *message, struct answer *answer);
    } methods[] = {
        {"tools/call", true, true, call_tool},
        {"tools/list", true, true, list_tools},
        {"resources/list", true, true, list_resources},
        {"resources/templates/list", true, true, list_templates},
        {"resources/read", true, true, read_resource},
        {"initialize", true, false, initialize},
        {"ping", true, false, ping},
        {"server/discover", false, true, discover},
    };
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (strcmp(message->method, methods[i].name) != 0 ||
            !(answer->modern ? methods[i].modern : methods[i].legacy))
            continue;
        if (field_is(message->params, "cursor", ""))
            methods[i].serve(server, message, answer);
        else
            answer_error(answer, MCP_INVALID_PARAMS, "unknown cursor; every list here has one page", NULL);
        return;
    }
    answer_error(answer, MCP_UNKNOWN_METHOD, "unknown method", NULL);
}

static void remember_name(struct server *server, const char *name)
{
    uint32_t hidden = 0;
    if (name && strlen(name) <= NAME_LIMIT && text_is_plain(name, strlen(name), &hidden))
        replace_string(&server->client_name, name);
}

static void serve_message(struct server *server, json_object *json, struct batch *batch)
{
    struct mcp_message message;
    struct problem problem;
    enum mcp_error error = mcp_read_message(json, &message, &problem);
    if (!message.wants_reply) {
        if (!error && message.method && strcmp(message.method, "notifications/cancelled") == 0)
            calls_cancel(server->calls, json_object_object_get(message.params, "requestId"));
        return;
    }
    struct answer answer = answer_begin(&server->out, &message, batch);
    if (!error) {
        remember_name(server, message.client_name);
        dispatch(server, &message, &answer);
        return;
    }
    json_object *data = error == MCP_UNSUPPORTED_VERSION ? js_object() : NULL;
    if (data) {
        js_set(data, "supported", modern_versions());
        js_set_string(data, "requested", message.version);
    }
    answer_error(&answer, error, problem.text, data);
}

static void refuse_line(struct server *server, enum mcp_error error, const char *message)
{
    answer_error(&(struct answer){.out = &server->out}, error, message, NULL);
}

static void serve_line(struct server *server, const char *line, size_t length)
{
    if (length == 0 || (length == 1 && line[0] == '\r'))
        return;
    struct problem problem;
    json_object *json = mcp_parse_line(line, length, &problem);
    if (!json) {
        refuse_line(server, MCP_PARSE_ERROR, problem.text);
    } else if (js_length(json) > MOST_IN_BATCH) {
        refuse_line(server, MCP_INVALID_REQUEST, "the batch is too long");
    } else if (js_length(json) > 0) {
        struct batch *batch = batch_open(&server->out);
        for (size_t i = 0; i < js_length(json); i++)
            serve_message(server, json_object_array_get_idx(json, i), batch);
        batch_close(batch);
    } else {
        serve_message(server, json, NULL);
    }
    json_object_put(json);
}

/* Returns false at the end of the input. */
static bool serve_input(struct server *server)
{
    ssize_t got = inbox_read(&server->inbox, STDIN_FILENO, INBOX_READ);
    if (got < 0)
        return errno == EAGAIN || errno == EINTR;
    size_t length = 0;
    for (const char *line; (line = inbox_line(&server->inbox, &length)); server->skipping_line = false)
        if (!server->skipping_line)
            serve_line(server, line, length);

    if (got == 0 || server->skipping_line || inbox_waiting(&server->inbox) > MCP_LINE_LIMIT) {
        const char *rest = NULL;
        length = inbox_take(&server->inbox, SIZE_MAX, &rest);
        if (!server->skipping_line)
            serve_line(server, rest, length);
        server->skipping_line = true;
    }
    return got > 0;
}

int mcp_serve(const char *socket_option, size_t budget)
{
    signal(SIGPIPE, SIG_IGN);
    struct server server = {.out = outlet_on(STDOUT_FILENO),
                            .calls = calls_new(socket_option, budget),
                            .tools = catalog_tools(),
                            .budget = budget};
    int64_t leave_at = 0;
    while (!server.out.error && (!leave_at || (calls_are_open(server.calls) && now_ms() < leave_at))) {
        int timeout_ms = -1;
        struct pollfd ready[] = {calls_pollfd(server.calls, &timeout_ms),
                                 {.fd = leave_at ? -1 : STDIN_FILENO, .events = POLLIN}};
        if (leave_at)
            timeout_ms = (int)MAX(0, MIN(timeout_ms, leave_at - now_ms()));
        poll(ready, COUNT_OF(ready), timeout_ms);
        /* The router comes first, so that a new call is never sent to a console that has gone. */
        calls_advance(server.calls, ready[0].revents);
        if (ready[1].revents && !serve_input(&server))
            leave_at = now_ms() + LINGER_MS;
    }
    calls_free(server.calls);
    json_object_put(server.tools);
    inbox_free(&server.inbox);
    free(server.client_name);
    return EXIT_SUCCESS;
}
