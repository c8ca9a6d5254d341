/* A line from an MCP client, as far as the request that it becomes. */
#include "core/client/mcp_catalog.h"
#include "core/client/mcp_message.h"
#include "core/client/mcp_plan.h"
#include "core/client/reply.h"
#include "tests/fuzz/support.h"

/* A tool does no more than its name and its arguments say. */
static void check_request(json_object *tool, const struct plan *plan, const struct request_fields *fields)
{
    bool reads = field_is(tool, "name", "read_file");
    bool edits = field_is(tool, "name", "edit_file");
    assert((fields->action == ACTION_EXEC) == (reads || edits || field_is(tool, "name", "execute")));
    if (reads || edits) {
        assert(fields->step_count == 1 && fields->privileged == js_bool(plan->arguments, "privileged"));
        assert(reads == (fields->steps[0].kind == STEP_READ));
        assert(field_is(plan->arguments, "path", fields->steps[0].file.path));
    }
    json_object *argv = js_member(plan->arguments, "argv", json_type_array);
    assert(!argv || js_length(argv) == fields->steps[0].stages[0].count);
    for (size_t i = 0; i < js_length(argv); i++)
        assert(strcmp(json_object_get_string(json_object_array_get_idx(argv, i)),
                      fields->steps[0].stages[0].items[i]) == 0);
    /* A host that was named must never turn into this machine. */
    if (fields->action == ACTION_EXEC &&
        json_object_get_string_len(json_object_object_get(plan->arguments, "host")) > 0)
        assert(fields->hosts.count > 0);
}

static void check_plan(json_object *tool, const struct plan *plan)
{
    assert(plan->wait_ms >= 0 && plan->wait_ms <= LONGEST_WAIT_MS);
    js_set_string(plan->request, "time", "2027-01-01T00:00:00Z");
    struct text line;
    line.data = js_print(plan->request, &line.len);
    assert(!memchr(line.data, '\n', line.len));
    struct request *request = parse_request(line);
    if (request)
        check_request(tool, plan, request_fields(request));
    request_free(request);
}

static void check_call(json_object *params)
{
    static json_object *tools;
    if (!tools)
        tools = catalog_tools();
    json_object *tool = catalog_find(tools, field_text(params, "name"));
    if (!tool)
        return;
    struct plan plan;
    struct problem problem = {""};
    if (plan_tool_call(tool, js_member(params, "arguments", json_type_object), &plan, &problem))
        check_plan(tool, &plan);
    else
        check_refusal(&problem);
    plan_free(&plan);
}

static void check_message(json_object *json)
{
    struct mcp_message message;
    struct problem problem = {""};
    enum mcp_error error = mcp_read_message(json, &message, &problem);
    assert(!message.id || json_object_is_type(message.id, json_type_string) ||
           json_object_is_type(message.id, json_type_int));
    if (error != MCP_NO_ERROR) {
        check_refusal(&problem);
        return;
    }
    assert(message.wants_reply == (message.id && message.method));
    assert(is_harmless(message.method));
    if (message.wants_reply)
        check_call(message.params);
}

void fuzz(struct text input)
{
    struct problem problem = {""};
    json_object *json = mcp_parse_line(input.data, input.len, &problem);
    if (!json)
        check_refusal(&problem);
    else if (js_length(json) == 0)
        check_message(json);
    for (size_t i = 0; i < js_length(json); i++)
        check_message(json_object_array_get_idx(json, i));
    json_object_put(json);
}
