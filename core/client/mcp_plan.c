#include "core/client/mcp_plan.h"

#include "core/base/strlist.h"
#include "core/client/connection.h"
#include "core/client/loose_json.h"
#include "core/client/quoting.h"
#include "core/client/reply.h"
#include "core/request/request.h"

#include <string.h>

#define FOLD_SIZE (256 * KIB)    /* more than any budget, so that the cutting is decided here */
#define WIDE_FOLD_SIZE (4 * MIB) /* where most groups will be left out */

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The validator checks the types. */
static void pass(json_object *from, json_object *to, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_object_get(from, *keys))
            js_set(to, *keys, json_object_get(json_object_object_get(from, *keys)));
}

static bool set_hosts(struct plan *plan, struct problem *problem)
{
    json_object *host = json_object_object_get(plan->arguments, "host");
    json_object *hosts = json_object_object_get(plan->arguments, "hosts");
    if (field_is(plan->arguments, "host", "") && json_object_is_type(host, json_type_string))
        host = NULL;
    if (host && hosts)
        return fail(problem, "give \"host\" alone: it takes a whole set, such as \"db1,web[01-20]\"");
    json_object *sets = host ? host : hosts;
    if (!json_object_is_type(sets, json_type_string)) {
        if (sets)
            js_set(plan->request, "hosts", json_object_get(sets));
        return true;
    }
    struct problem ignored;
    const char *text = json_object_get_string(sets);
    json_object *list = strncmp(text, "[\"", 2) == 0 ? loose_parse(text, strlen(text), &ignored) : NULL;
    if (!list)
        js_append(list = js_array(), json_object_get(sets));
    js_set(plan->request, "hosts", list);
    return true;
}

static void ask_for_job(struct plan *plan, const char *action, size_t fold)
{
    plan->request = new_request(action);
    js_set_int(js_set(plan->request, "reply", js_object()), "fold", (int64_t)fold);
}

static bool begin_exec(struct plan *plan, struct problem *problem)
{
    ask_for_job(plan, "exec", FOLD_SIZE);
    pass(plan->arguments, plan->request,
         KEYS("privileged", "run_as", "rollout", "secret", "time_limit", "reason", "session", "requester"));
    const char *description = NULL;
    if (!js_get_plain(plan->arguments, "description", 4 * KIB, &description, problem) ||
        !set_hosts(plan, problem))
        return false;
    js_set_string(plan->request, "reason", description);
    plan->needs_host_list = !json_object_object_get(plan->request, "hosts");
    return true;
}

static bool plan_execute(struct plan *plan, struct problem *problem)
{
    if (!begin_exec(plan, problem))
        return false;
    pass(plan->arguments, plan->request,
         KEYS("argv", "pipeline", "steps", "cwd", "env", "stdin", "forward_agent"));
    return true;
}

static json_object *begin_file_step(struct plan *plan, const char *kind, struct problem *problem)
{
    if (!begin_exec(plan, problem))
        return NULL;
    if (!json_object_object_get(plan->request, "privileged"))
        js_set_bool(plan->request, "privileged", false);
    return js_set(js_append(js_set(plan->request, "steps", js_array()), js_object()), kind, js_object());
}

static bool plan_read_file(struct plan *plan, struct problem *problem)
{
    int64_t length = READ_WINDOW;
    json_object *read = begin_file_step(plan, "read", problem);
    if (!read || !js_get_int(plan->arguments, "length", 1, INT64_MAX, &length, problem))
        return false;
    pass(plan->arguments, read, KEYS("path", "offset"));
    js_set_int(read, "length", MIN(length, (int64_t)READ_WINDOW));
    plan->shape = SHAPE_FILE;
    return true;
}

static bool plan_edit_file(struct plan *plan, struct problem *problem)
{
    json_object *arguments = plan->arguments;
    bool edits = json_object_object_get(arguments, "old") || json_object_object_get(arguments, "new");
    if (edits + !!json_object_object_get(arguments, "content") +
            !!json_object_object_get(arguments, "source") !=
        1)
        return fail(problem,
                    "give one of these: \"old\" and \"new\" to change a part, \"content\" for the whole "
                    "text, or \"source\" for a local file");
    json_object *change = begin_file_step(plan, edits ? "edit" : "write", problem);
    if (change)
        pass(arguments, change,
             KEYS("path", "old", "new", "content", "source", "mode", "owner", "validate", "check"));
    return change != NULL;
}

static bool plan_start_server(struct plan *plan, struct problem *problem)
{
    ask_for_job(plan, "start", FOLD_SIZE);
    return set_hosts(plan, problem);
}

static bool plan_stop_server(struct plan *plan, struct problem *problem)
{
    plan->shape = SHAPE_MESSAGE;
    plan->request = new_request("stop");
    return set_hosts(plan, problem);
}

static bool plan_status(struct plan *plan, struct problem *problem)
{
    plan->shape = SHAPE_STATUS;
    plan->request = new_request("status");
    plan->needs_host_list = true;
    return set_hosts(plan, problem);
}

static bool plan_update_host(struct plan *plan, struct problem *)
{
    plan->shape = SHAPE_MESSAGE;
    plan->request = new_request("note");
    pass(plan->arguments, plan->request, KEYS("host"));
    pass(plan->arguments, js_set(plan->request, "note", js_object()), KEYS("description", "os"));
    return true;
}

static bool plan_wait(struct plan *plan, struct problem *problem)
{
    const char *host = "";
    if (!js_get_plain(plan->arguments, "host", 64 * KIB, &host, problem))
        return false;
    if (!json_object_object_get(plan->arguments, "offset") &&
        !json_object_object_get(plan->arguments, "stream")) {
        ask_for_job(plan, "wait", host[0] ? WIDE_FOLD_SIZE : FOLD_SIZE);
        pass(plan->arguments, plan->request, KEYS("job"));
        return true;
    }
    plan->shape = SHAPE_PAGE;
    plan->request = new_request("wait");
    pass(plan->arguments, plan->request, KEYS("job", "host"));
    pass(plan->arguments, js_set(plan->request, "page", js_object()), KEYS("offset", "stream"));
    return true;
}

static bool plan_cancel(struct plan *plan, struct problem *)
{
    ask_for_job(plan, "cancel", FOLD_SIZE);
    pass(plan->arguments, plan->request, KEYS("job"));
    return true;
}

/* Request fields that work, but are not worth their place in every model's context. */
static bool is_unlisted_argument(const char *key, json_object *properties)
{
    if (js_member(properties, "privileged", json_type_object))
        return is_one_of(key, KEYS("hosts", "reason", "session", "requester", "run_as", "time_limit"));
    return false;
}

static bool refuse_argument(const char *key, json_object *arguments, json_object *properties,
                            struct problem *problem)
{
    /* The validator's refusal of a command line holds the corrected request. */
    if (js_string(arguments, "command") && js_member(properties, "argv", json_type_object)) {
        request_free(request_validate(arguments, problem));
        return false;
    }
    struct buf text = {};
    buf_puts(&text, "unknown argument \"");
    quote_brief(&text, key, 80);
    buf_puts(&text, "\"; this tool takes");
    const char *separator = " ";
    struct json_object_iter property;
    json_object_object_foreachC(properties, property)
    {
        buf_printf(&text, "%s%s", separator, property.key);
        separator = ", ";
    }
    problem_set(problem, "%s", text.data);
    buf_free(&text);
    return false;
}

static bool check_names(json_object *arguments, json_object *schema, struct problem *problem)
{
    json_object *name, *properties = js_member(schema, "properties", json_type_object);
    struct json_object_iter argument;
    json_object_object_foreachC(arguments, argument)
    {
        if (argument.val && !js_member(properties, argument.key, json_type_object) &&
            !is_unlisted_argument(argument.key, properties))
            return refuse_argument(argument.key, arguments, properties, problem);
    }
    for (size_t i = 0; (name = field_item(schema, "required", i)); i++)
        if (!json_object_object_get(arguments, json_object_get_string(name)))
            return fail(problem, "the argument \"%s\" is missing", json_object_get_string(name));
    return true;
}

bool plan_tool_call(json_object *tool, json_object *arguments, struct plan *plan, struct problem *problem)
{
    static const struct {
        const char *tool;
        bool (*make)(struct plan *plan, struct problem *problem);
    } planners[] = {
        {"execute", plan_execute},         {"start_server", plan_start_server},
        {"stop_server", plan_stop_server}, {"status", plan_status},
        {"update_host", plan_update_host}, {"read_file", plan_read_file},
        {"edit_file", plan_edit_file},     {"wait", plan_wait},
        {"cancel", plan_cancel},
    };
    *plan = (struct plan){.arguments = arguments ? json_object_get(arguments) : js_object(),
                          .wait_ms = LONGEST_WAIT_MS};
    json_object *schema = js_member(tool, "inputSchema", json_type_object);
    loose_convert(plan->arguments, schema);
    if (!check_names(plan->arguments, schema, problem) ||
        !js_get_int(plan->arguments, "timeout", 0, INT64_MAX, &plan->wait_ms, problem))
        return false;
    plan->wait_ms = MIN(plan->wait_ms, LONGEST_WAIT_MS);
    for (size_t i = 0; i < COUNT_OF(planners); i++)
        if (field_is(tool, "name", planners[i].tool))
            return planners[i].make(plan, problem);
    return fail(problem, "unknown tool");
}

void plan_free(struct plan *plan)
{
    json_object_put(plan->arguments);
    json_object_put(plan->request);
    *plan = (struct plan){};
}
