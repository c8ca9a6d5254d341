#include "core/request/request.h"

#include "core/base/encode.h"
#include "core/request/advice.h"
#include "core/request/validate_step.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIME_LIMIT 3600
#define MOST_HOSTS 4096
#define MOST_FOLDED (8 * MIB)
#define MOST_IN_PAGE MIB

struct request {
    struct request_fields fields;
    json_object *json; /* owns the strings */
    char generated_id[UUID_SIZE];
};

/* An empty label counts as absent. */
static bool read_label(json_object *json, const char *key, size_t most, const char **label,
                       struct problem *problem)
{
    if (!js_get_plain(json, key, most, label, problem))
        return false;
    if (*label && (*label)[0] == '\0')
        *label = NULL;
    return true;
}

static bool read_size(json_object *json, const char *key, size_t least, size_t most, size_t *size,
                      struct problem *problem)
{
    int64_t number = (int64_t)*size;
    if (!js_get_int(json, key, (int64_t)least, (int64_t)most, &number, problem))
        return false;
    *size = (size_t)number;
    return true;
}

/* Leaves *object NULL if it is absent. */
static bool read_object(json_object *json, const char *key, const char *const *keys, json_object **object,
                        struct problem *problem)
{
    if (!js_get(json, key, json_type_object, object, problem))
        return false;
    return !*object || js_check_keys(*object, keys, problem) ||
           fail(problem, "in \"%s\": %s", key, problem->text);
}

static bool read_action(json_object *json, struct request_fields *fields, struct problem *problem)
{
    static const char *const names[] = {
        [ACTION_EXEC] = "exec",     [ACTION_PING] = "ping",   [ACTION_START] = "start",
        [ACTION_STOP] = "stop",     [ACTION_WAIT] = "wait",   [ACTION_CANCEL] = "cancel",
        [ACTION_STATUS] = "status", [ACTION_HOSTS] = "hosts", [ACTION_NOTE] = "note",
    };
    const char *name = "exec";
    if (!js_get_plain(json, "action", LABEL_LIMIT, &name, problem))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            fields->action = (enum action)i;
            return true;
        }
    }
    return fail(problem,
                "unknown action \"%s\"; use exec, ping, start, stop, wait, cancel, status, hosts or note",
                name);
}

static bool read_time(json_object *json, struct request_fields *fields, struct problem *problem)
{
    const char *text = NULL;
    if (!read_label(json, "time", LABEL_LIMIT, &text, problem))
        return false;
    fields->has_time = text != NULL;
    if (text ? time_parse(text, &fields->time) : fields->action != ACTION_EXEC)
        return true;
    char now[TIME_TEXT_SIZE];
    time_now_text(now);
    return fail(problem, "\"time\" %s: send the present time in ISO 8601, such as \"%s\"",
                text ? "cannot be read" : "is missing", now);
}

static bool read_hosts(json_object *json, struct request_fields *fields, struct problem *problem)
{
    const char *host = NULL;
    json_object *hosts = NULL;
    if (!read_label(json, "host", PATH_LIMIT, &host, problem) ||
        !js_get(json, "hosts", json_type_array, &hosts, problem))
        return false;
    if (host && hosts)
        return fail(problem, "give \"host\" or \"hosts\", not both");
    if (host)
        strlist_add(&fields->hosts, host);
    fields->per_host = hosts != NULL;
    if (hosts && js_length(hosts) == 0)
        return fail(problem, "\"hosts\" is empty; name the hosts, or leave the field out for this machine");
    for (size_t i = 0; i < js_length(hosts); i++) {
        json_object *item = json_object_array_get_idx(hosts, i);
        if (!js_check_plain(item, "hosts", REQUEST_LIMIT, problem))
            return fail(problem, "item %zu of %s", i + 1, problem->text);
        strlist_add(&fields->hosts, json_object_get_string(item));
    }
    return true;
}

static bool read_reply_options(json_object *json, struct reply_options *options, struct problem *problem)
{
    static const char *const keys[] = {"within_ms", "fold", "stream", "progress", NULL};
    json_object *reply = NULL;
    options->within_ms = -1;
    return read_object(json, "reply", keys, &reply, problem) &&
           js_get_int(reply, "within_ms", 0, REQUEST_MOST_SECONDS * 1000, &options->within_ms, problem) &&
           read_size(reply, "fold", 1, MOST_FOLDED, &options->fold, problem) &&
           js_get_bool(reply, "stream", &options->stream, problem) &&
           js_get_bool(reply, "progress", &options->progress, problem);
}

static bool read_page(json_object *json, struct page *page, struct problem *problem)
{
    static const char *const keys[] = {"stream", "offset", "length", NULL};
    json_object *object = NULL;
    const char *stream = "stdout";
    int64_t offset = 0;
    page->length = 64 * KIB;
    if (!read_object(json, "page", keys, &object, problem) ||
        !js_get_plain(object, "stream", LABEL_LIMIT, &stream, problem) ||
        !js_get_int(object, "offset", 0, INT64_MAX / 2, &offset, problem) ||
        !read_size(object, "length", 1, MOST_IN_PAGE, &page->length, problem))
        return false;
    page->given = object != NULL;
    page->offset = (uint64_t)offset;
    page->of_stderr = strcmp(stream, "stderr") == 0;
    return page->of_stderr || strcmp(stream, "stdout") == 0 ||
           fail(problem, "\"stream\" must be \"stdout\" or \"stderr\"");
}

static bool read_job(json_object *json, struct request_fields *fields, struct problem *problem)
{
    if (!read_label(json, "job", REQUEST_ID_LIMIT, &fields->job, problem) ||
        !read_page(json, &fields->page, problem))
        return false;
    bool needs_job = fields->action == ACTION_WAIT || fields->action == ACTION_CANCEL;
    if (needs_job != (fields->job != NULL))
        return fail(problem, "\"job\", the id of an earlier request, goes with the actions wait and cancel");
    return !fields->page.given || fields->action == ACTION_WAIT ||
           fail(problem, "\"page\" goes with the action wait");
}

static bool read_note(json_object *json, struct request_fields *fields, struct problem *problem)
{
    static const char *const keys[] = {"description", "os", NULL};
    json_object *note = NULL;
    if (!read_object(json, "note", keys, &note, problem) ||
        !js_get_plain(note, "description", PATH_LIMIT, &fields->note_description, problem) ||
        !js_get_plain(note, "os", LABEL_LIMIT, &fields->note_os, problem))
        return false;
    if (fields->action != ACTION_NOTE)
        return !note || fail(problem, "\"note\" goes with the action note");
    if (fields->per_host || fields->hosts.count == 0 || (!fields->note_description && !fields->note_os))
        return fail(problem, "a note needs one \"host\", and a \"description\" or an \"os\"");
    return true;
}

static bool read_step_list(json_object *list, const struct step *defaults, struct request_fields *fields,
                           struct problem *problem)
{
    size_t count = js_length(list);
    if (count == 0 || count > REQUEST_MOST_STEPS)
        return fail(problem, "\"steps\" has %zu items; it needs at least 1, and the limit is %d", count,
                    REQUEST_MOST_STEPS);
    fields->steps = xcalloc(count, sizeof(*fields->steps));
    fields->step_count = count;
    for (size_t i = 0; i < count; i++)
        if (!validate_step(json_object_array_get_idx(list, i), defaults, &fields->steps[i], problem))
            return fail(problem, "step %zu: %s", i + 1, problem->text);
    if (!defaults->input.data)
        return true;
    if (count > 1 || fields->steps[0].kind != STEP_COMMAND || fields->steps[0].input.data)
        return fail(problem, "with \"steps\", put \"stdin\" in the step that reads it");
    fields->steps[0].input = defaults->input;
    return true;
}

static bool read_steps(json_object *json, struct request_fields *fields, struct problem *problem)
{
    static const struct step built_in = {.privileged = true};
    struct step whole = {};
    json_object *list = NULL;
    bool valid = validate_settings(json, &built_in, &whole, problem) &&
                 validate_command(json, &whole, problem) &&
                 js_get(json, "steps", json_type_array, &list, problem);
    if (valid && (list != NULL) == (whole.stage_count > 0))
        valid = fail(problem, "give exactly one of \"argv\", \"pipeline\" and \"steps\", such as \"argv\": "
                              "[\"df\",\"-h\"]");
    if (valid && !list) {
        fields->steps = xcalloc(1, sizeof(*fields->steps));
        fields->steps[fields->step_count++] = whole;
        return true;
    }
    fields->per_step = true;
    valid = valid && read_step_list(list, &whole, fields, problem);
    step_clear(&whole);
    return valid;
}

static bool place_secret(struct request_fields *fields, struct problem *problem)
{
    struct step *command = NULL;
    size_t commands = 0;
    size_t marked_commands = 0;
    bool placed = false;
    for (struct step *step = fields->steps; step < fields->steps + fields->step_count; step++) {
        marked_commands += step->takes_secret;
        step->takes_secret |= step_holds_marker(step);
        placed |= step->takes_secret;
        commands += step->kind == STEP_COMMAND;
        if (step->kind == STEP_COMMAND && (!command || step->takes_secret))
            command = step;
    }
    if (marked_commands > 1 || (!placed && commands != 1))
        return fail(problem, "it is unclear what gets the secret: put " SECRET_MARKER " in a write or edit "
                             "step, or mark one command step with \"takes_secret\": true");
    if (!placed)
        command->takes_secret = true;
    if (command && command->takes_secret && command->input.data && !fields->secret_on_fd)
        return fail(problem, "the secret is the command's input, so \"stdin\" cannot be; for both, set "
                             "\"fd\": true, and the secret comes on /dev/fd/3");
    return true;
}

static bool read_secret(json_object *json, struct request_fields *fields, struct problem *problem)
{
    static const char *const keys[] = {"label", "fd", NULL};
    json_object *secret = NULL;
    if (!read_object(json, "secret", keys, &secret, problem) ||
        !read_label(secret, "label", LABEL_LIMIT, &fields->secret_label, problem) ||
        !js_get_bool(secret, "fd", &fields->secret_on_fd, problem))
        return false;
    if (secret && !fields->secret_label)
        return fail(problem, "\"secret\" needs a \"label\" that tells the operator what to type");
    if (secret)
        return place_secret(fields, problem);
    for (size_t i = 0; i < fields->step_count; i++)
        if (fields->steps[i].takes_secret)
            return fail(problem, "step %zu takes a secret, so the request needs \"secret\": {\"label\": ...}",
                        i + 1);
    return true;
}

static bool read_rollout(json_object *json, struct rollout *rollout, struct problem *problem)
{
    static const char *const keys[] = {"first", "batch", "max_failures", NULL};
    json_object *object = NULL;
    if (!read_object(json, "rollout", keys, &object, problem))
        return false;
    rollout->given = object != NULL;
    return read_size(object, "first", 1, MOST_HOSTS, &rollout->first, problem) &&
           read_size(object, "batch", 1, MOST_HOSTS, &rollout->batch, problem) &&
           read_size(object, "max_failures", 0, MOST_HOSTS, &rollout->max_failures, problem);
}

static bool read_exec(json_object *json, struct request_fields *fields, struct problem *problem)
{
    int64_t time_limit = DEFAULT_TIME_LIMIT;
    if (!read_steps(json, fields, problem) || !read_secret(json, fields, problem) ||
        !read_rollout(json, &fields->rollout, problem) ||
        !js_get_int(json, "time_limit", 1, REQUEST_MOST_SECONDS, &time_limit, problem) ||
        !js_get_bool(json, "forward_agent", &fields->forward_agent, problem))
        return false;
    fields->time_limit = (unsigned)time_limit;
    size_t sources = 0;
    for (size_t i = 0; i < fields->step_count; i++) {
        fields->privileged |= fields->steps[i].privileged;
        sources += fields->steps[i].file.source.name != NULL;
    }
    if (sources > 1)
        return fail(problem, "only one step of a request may have a \"source\"");
    if (fields->forward_agent && fields->privileged)
        return fail(problem,
                    "\"forward_agent\" is for unprivileged commands only; add \"privileged\": false");
    return true;
}

static bool read_fields(json_object *json, struct request_fields *fields, struct problem *problem)
{
    static const char *const keys[] = {
        "id",      "time",       "action",        "host",       "hosts",   "argv",   "pipeline",
        "steps",   "privileged", "run_as",        "env",        "cwd",     "stdin",  "reason",
        "session", "requester",  "forward_agent", "time_limit", "rollout", "secret", "job",
        "page",    "reply",      "note",          "version",    NULL};
    if (!json_object_is_type(json, json_type_object))
        return fail(problem, "a request must be a JSON object");
    return refuse_command_line(json, problem) && js_check_keys(json, keys, problem) &&
           read_label(json, "id", REQUEST_ID_LIMIT, &fields->id, problem) &&
           read_action(json, fields, problem) && read_time(json, fields, problem) &&
           read_hosts(json, fields, problem) &&
           read_label(json, "reason", PATH_LIMIT, &fields->reason, problem) &&
           read_label(json, "session", LABEL_LIMIT, &fields->session, problem) &&
           read_label(json, "requester", LABEL_LIMIT, &fields->requester, problem) &&
           read_reply_options(json, &fields->reply, problem) && read_job(json, fields, problem) &&
           read_note(json, fields, problem) &&
           (fields->action != ACTION_EXEC || read_exec(json, fields, problem));
}

struct request *request_validate(json_object *json, struct problem *problem)
{
    struct request *request = xcalloc(1, sizeof(*request));
    request->json = json_object_get(json);
    if (!read_fields(json, &request->fields, problem)) {
        request_free(request);
        return NULL;
    }
    if (!request->fields.id) {
        random_uuid(request->generated_id);
        request->fields.id = request->generated_id;
    }
    return request;
}

const struct request_fields *request_fields(const struct request *request)
{
    return &request->fields;
}

void request_free(struct request *request)
{
    if (!request)
        return;
    for (size_t i = 0; i < request->fields.step_count; i++)
        step_clear(&request->fields.steps[i]);
    free(request->fields.steps);
    strlist_free(&request->fields.hosts);
    json_object_put(request->json);
    free(request);
}

bool request_is_grantable(const struct request *request)
{
    const struct request_fields *fields = &request->fields;
    return !fields->privileged && !fields->secret_label && !fields->forward_agent;
}

json_object *request_for_gate(const struct request *request)
{
    static const char *const left_out[] = {"id", "host", "hosts", "rollout", "reply", "version", NULL};
    json_object *copy = js_object();
    js_set_string(copy, "id", request->fields.id);
    struct json_object_iter member;
    json_object_object_foreachC(request->json, member)
    {
        if (member.val && !is_one_of(member.key, left_out))
            js_set(copy, member.key, json_object_get(member.val));
    }
    return copy;
}
