#include "core/wire/messages.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MESSAGE_LIMIT (sizeof(struct problem) - 1)

static void send_json(struct evbuffer *output, enum frame_type type, uint32_t job, json_object *json)
{
    frame_write_json(output, (struct frame){.type = type, .job = job}, json);
}

/* Writes free text so that the reader's checks pass. */
static void set_plain(json_object *json, const char *key, const char *text, size_t most)
{
    if (text && text[0] != '\0')
        js_set(json, key, js_escaped(text, strlen(text), most));
}

static bool get_text(json_object *json, const char *key, char *text, size_t size, struct problem *problem)
{
    const char *value = "";
    if (!js_get_plain(json, key, size - 1, &value, problem))
        return false;
    snprintf(text, size, "%s", value);
    return true;
}

static bool get_copy(json_object *json, const char *key, size_t most, char **copy, struct problem *problem)
{
    const char *value = NULL;
    if (!js_get_plain(json, key, most, &value, problem))
        return false;
    replace_string(copy, value);
    return true;
}

static bool get_token(json_object *json, const char *key, char token[TOKEN_SIZE], struct problem *problem)
{
    return get_text(json, key, token, TOKEN_SIZE, problem) &&
           (is_hex(token, TOKEN_SIZE - 1) || fail(problem, "\"%s\" is not a token", key));
}

/* Releases the tree, and passes on the verdict. */
static bool finish(json_object *json, bool valid)
{
    json_object_put(json);
    return valid;
}

void hello_write(struct evbuffer *output, const struct hello *hello)
{
    json_object *json = js_object();
    js_set_string(json, "gate", hello->gate);
    set_plain(json, "user", hello->user, NAME_SIZE - 1);
    set_plain(json, "hostname", hello->hostname, NAME_SIZE - 1);
    set_plain(json, "boot_id", hello->boot_id, NAME_SIZE - 1);
    set_plain(json, "machine", hello->machine, NAME_SIZE - 1);
    js_set_bool(json, "root", hello->root);
    js_set_bool(json, "eligible", hello->eligible);
    js_set_bool(json, "pkexec", hello->pkexec);
    set_plain(json, "policy_problem", hello->policy_problem, MESSAGE_LIMIT);
    send_json(output, FRAME_HELLO, 0, json);
}

bool hello_read(const struct frame *frame, struct hello *hello, struct problem *problem)
{
    *hello = (struct hello){};
    json_object *json = js_parse(frame->payload, frame->length, problem);
    return finish(json, json && get_token(json, "gate", hello->gate, problem) &&
                            get_text(json, "user", hello->user, NAME_SIZE, problem) &&
                            get_text(json, "hostname", hello->hostname, NAME_SIZE, problem) &&
                            get_text(json, "boot_id", hello->boot_id, NAME_SIZE, problem) &&
                            get_text(json, "machine", hello->machine, NAME_SIZE, problem) &&
                            js_get_bool(json, "root", &hello->root, problem) &&
                            js_get_bool(json, "eligible", &hello->eligible, problem) &&
                            js_get_bool(json, "pkexec", &hello->pkexec, problem) &&
                            get_text(json, "policy_problem", hello->policy_problem,
                                     sizeof(hello->policy_problem), problem));
}

void order_print(struct buf *payload, const struct order *order)
{
    json_object *json = js_object();
    js_set_string(json, "token", order->token);
    js_set_int(json, "session", order->session);
    if (order->first_step > 0)
        js_set_int(json, "first_step", (int64_t)order->first_step);
    if (order->paced)
        js_set_bool(json, "paced", true);
    js_set(json, "request", request_for_gate(order->request));
    size_t length = 0;
    const char *text = js_print(json, &length);
    buf_add(payload, text, length);
    json_object_put(json);
}

bool order_read(const struct frame *frame, struct order *order, struct problem *problem)
{
    static const char *const keys[] = {"token", "session", "first_step", "paced", "request", NULL};
    *order = (struct order){};
    int64_t session = 0;
    int64_t first_step = 0;
    json_object *json = js_parse(frame->payload, frame->length, problem);
    if (json && js_check_keys(json, keys, problem) && get_token(json, "token", order->token, problem) &&
        js_get_int(json, "session", 1, UINT32_MAX, &session, problem) &&
        js_get_int(json, "first_step", 0, REQUEST_MOST_STEPS, &first_step, problem) &&
        js_get_bool(json, "paced", &order->paced, problem))
        order->request = request_validate(json_object_object_get(json, "request"), problem);
    json_object_put(json);
    if (!order->request)
        return false;
    order->session = (uint32_t)session;
    order->first_step = (size_t)first_step;
    if (session > 0 && order->first_step < request_fields(order->request)->step_count)
        return true;
    request_free(order->request);
    order->request = NULL;
    return fail(problem, "the order has no session, or no step to run");
}

size_t request_program_count(const struct request *request)
{
    const struct request_fields *fields = request_fields(request);
    size_t count = 0;
    for (size_t i = 0; i < fields->step_count; i++)
        count += step_command_count(&fields->steps[i]);
    return count;
}

struct program *offer_programs_of(const struct offer *offer, const struct request_fields *fields, size_t step)
{
    struct program *programs = offer->programs;
    for (size_t i = 0; i < step; i++)
        programs += step_command_count(&fields->steps[i]);
    return programs;
}

void offer_write(struct evbuffer *output, uint32_t job, const struct offer *offer)
{
    json_object *json = js_object();
    js_set_string(json, "challenge", offer->challenge);
    js_set_bool(json, "eligible", offer->eligible);
    js_set_bool(json, "privileged", offer->privileged);
    js_set_bool(json, "allowlisted", offer->allowlisted);
    json_object *programs = js_set(json, "programs", js_array());
    for (size_t i = 0; i < offer->program_count; i++) {
        json_object *program = js_append(programs, js_object());
        set_plain(program, "path", offer->programs[i].path, PATH_MAX);
        if (offer->programs[i].writable)
            js_set_bool(program, "writable", true);
        if (offer->programs[i].through_env)
            js_set_bool(program, "through_env", true);
    }
    send_json(output, FRAME_OFFER, job, json);
}

/* A host chooses the folder, but may not offer another program than the one that was asked for. */
static bool read_program(json_object *json, const char *asked, struct program *program,
                         struct problem *problem)
{
    if (!get_copy(json, "path", PATH_MAX, &program->path, problem) ||
        !js_get_bool(json, "writable", &program->writable, problem) ||
        !js_get_bool(json, "through_env", &program->through_env, problem))
        return false;
    if (program->path && (program->path[0] != '/' || strcmp(basename(program->path), basename(asked)) != 0))
        return fail(problem, "it offered another program than the one requested");
    return true;
}

static bool read_programs(json_object *programs, const struct request *request, struct offer *offer,
                          struct problem *problem)
{
    const struct request_fields *fields = request_fields(request);
    if (js_length(programs) != request_program_count(request))
        return fail(problem, "it offered other commands than those requested");
    offer->programs = xcalloc(js_length(programs), sizeof(*offer->programs));
    for (const struct step *step = fields->steps; step < fields->steps + fields->step_count; step++) {
        for (size_t i = 0; i < step_command_count(step); i++) {
            size_t at = offer->program_count++;
            if (!read_program(json_object_array_get_idx(programs, at), step_command(step, i)->items[0],
                              &offer->programs[at], problem))
                return false;
        }
    }
    return true;
}

bool offer_read(const struct frame *frame, const struct request *request, struct offer *offer,
                struct problem *problem)
{
    *offer = (struct offer){};
    json_object *json = js_parse(frame->payload, frame->length, problem);
    bool valid = json && get_token(json, "challenge", offer->challenge, problem) &&
                 js_get_bool(json, "eligible", &offer->eligible, problem) &&
                 js_get_bool(json, "privileged", &offer->privileged, problem) &&
                 js_get_bool(json, "allowlisted", &offer->allowlisted, problem) &&
                 read_programs(js_member(json, "programs", json_type_array), request, offer, problem);
    offer->privileged |= request_fields(request)->privileged;
    if (!valid)
        offer_free(offer);
    return finish(json, valid);
}

void offer_free(struct offer *offer)
{
    for (size_t i = 0; i < offer->program_count; i++)
        free(offer->programs[i].path);
    free(offer->programs);
    *offer = (struct offer){};
}

void answer_write(struct evbuffer *output, uint32_t job, const struct answer *answer)
{
    json_object *json = js_object();
    js_set_string(json, "challenge", answer->challenge);
    js_set_bool(json, "grant", answer->grant);
    send_json(output, FRAME_ANSWER, job, json);
}

bool answer_read(const struct frame *frame, struct answer *answer, struct problem *problem)
{
    *answer = (struct answer){};
    json_object *json = js_parse(frame->payload, frame->length, problem);
    return finish(json, json && get_token(json, "challenge", answer->challenge, problem) &&
                            js_get_bool(json, "grant", &answer->grant, problem));
}

void attach_write(struct evbuffer *output, uint32_t job, const struct attach *attach)
{
    json_object *json = js_object();
    js_set_string(json, "gate", attach->gate);
    js_set_string(json, "token", attach->token);
    send_json(output, FRAME_ATTACH, job, json);
}

bool attach_read(const struct frame *frame, struct attach *attach, struct problem *problem)
{
    json_object *json = js_parse(frame->payload, frame->length, problem);
    return finish(json, json && get_token(json, "gate", attach->gate, problem) &&
                            get_token(json, "token", attach->token, problem));
}

void question_write(struct evbuffer *output, uint32_t job, const struct question *question)
{
    json_object *json = js_object();
    set_plain(json, "text", question->text, NAME_SIZE - 1);
    js_set_bool(json, "is_password", question->is_password);
    js_set_bool(json, "rejected", question->rejected);
    send_json(output, FRAME_QUESTION, job, json);
}

bool question_read(const struct frame *frame, struct question *question, struct problem *problem)
{
    *question = (struct question){};
    json_object *json = js_parse(frame->payload, frame->length, problem);
    return finish(json, json && get_text(json, "text", question->text, NAME_SIZE, problem) &&
                            js_get_bool(json, "is_password", &question->is_password, problem) &&
                            js_get_bool(json, "rejected", &question->rejected, problem));
}

const char *file_state_name(enum file_state state)
{
    static const char *const names[] = {
        [FILE_NONE] = "none",           [FILE_READ] = "read",     [FILE_CREATED] = "created",
        [FILE_CHANGED] = "changed",     [FILE_FAILED] = "failed", [FILE_RESTORED] = "restored",
        [FILE_UNCHANGED] = "unchanged",
    };
    return names[state];
}

struct step_end step_end_not_started(size_t stage_count, const char *why)
{
    struct step_end end = {.stage_count = stage_count, .not_started = true, .message = xstrdup(why)};
    for (size_t i = 0; i < stage_count; i++)
        end.stages[i].exit_code = 127;
    return end;
}

void step_end_write(struct evbuffer *output, uint32_t job, size_t step, const struct step_end *end)
{
    json_object *json = js_object();
    json_object *stages = js_set(json, "stages", js_array());
    for (size_t i = 0; i < end->stage_count; i++) {
        json_object *stage = js_append(stages, js_object());
        js_set_int(stage, "exit_code", end->stages[i].exit_code);
        if (end->stages[i].signal != 0)
            js_set_int(stage, "signal", end->stages[i].signal);
    }
    if (end->not_started)
        js_set_bool(json, "not_started", true);
    if (end->file_state != FILE_NONE) {
        js_set_int(json, "file_state", end->file_state);
        js_set_int(json, "file_size", (int64_t)end->file_size);
        set_plain(json, "file_path", end->file_path, PATH_MAX);
    }
    set_plain(json, "message", end->message, MESSAGE_LIMIT);
    frame_write_json(output, (struct frame){.type = FRAME_STEP_END, .job = job, .step = (uint8_t)step}, json);
}

static bool read_stages(json_object *stages, struct step_end *end, struct problem *problem)
{
    end->stage_count = js_length(stages);
    if (end->stage_count == 0 || end->stage_count > STEP_MOST_STAGES)
        return fail(problem, "a step cannot have %zu stages", end->stage_count);
    for (size_t i = 0; i < end->stage_count; i++) {
        json_object *stage = json_object_array_get_idx(stages, i);
        int64_t exit_code = -1;
        int64_t signal = 0;
        if (!js_get_int(stage, "exit_code", 0, 255, &exit_code, problem) ||
            !js_get_int(stage, "signal", 0, 127, &signal, problem))
            return false;
        if (exit_code < 0)
            return fail(problem, "a stage has no exit code");
        end->stages[i] = (struct stage_end){(int)exit_code, (int)signal};
    }
    return true;
}

bool step_end_read(const struct frame *frame, struct step_end *end, struct problem *problem)
{
    *end = (struct step_end){};
    int64_t state = FILE_NONE;
    int64_t size = 0;
    json_object *json = js_parse(frame->payload, frame->length, problem);
    bool valid = json && read_stages(js_member(json, "stages", json_type_array), end, problem) &&
                 js_get_bool(json, "not_started", &end->not_started, problem) &&
                 js_get_int(json, "file_state", FILE_NONE, FILE_RESTORED, &state, problem) &&
                 js_get_int(json, "file_size", 0, INT64_MAX, &size, problem) &&
                 get_copy(json, "file_path", PATH_MAX, &end->file_path, problem) &&
                 get_copy(json, "message", MESSAGE_LIMIT, &end->message, problem);
    end->file_state = (enum file_state)state;
    end->file_size = (uint64_t)size;
    if (!valid)
        step_end_free(end);
    return finish(json, valid);
}

struct step_end step_end_copy(const struct step_end *end)
{
    struct step_end copy = *end;
    copy.file_path = end->file_path ? xstrdup(end->file_path) : NULL;
    copy.message = end->message ? xstrdup(end->message) : NULL;
    return copy;
}

void step_end_free(struct step_end *end)
{
    replace_string(&end->file_path, NULL);
    replace_string(&end->message, NULL);
}

void result_write(struct evbuffer *output, uint32_t job, const struct result *result)
{
    json_object *json = js_object();
    js_set_string(json, "outcome", outcome_name(result->outcome));
    if (result->rebooting)
        js_set_bool(json, "rebooting", true);
    set_plain(json, "message", result->message.text, MESSAGE_LIMIT);
    send_json(output, FRAME_RESULT, job, json);
}

static bool get_gate_outcome(json_object *json, enum outcome *outcome, struct problem *problem)
{
    static const char *const allowed[] = {"ok", "invalid", "refused", "not_started", "killed", "lost", NULL};
    const char *name = js_string(json, "outcome");
    return (outcome_parse(name, outcome) && is_one_of(name, allowed)) ||
           fail(problem, "the result has no outcome that a gate may give");
}

bool result_read(const struct frame *frame, struct result *result, struct problem *problem)
{
    result->rebooting = false;
    json_object *json = js_parse(frame->payload, frame->length, problem);
    return finish(json,
                  json && get_gate_outcome(json, &result->outcome, problem) &&
                      js_get_bool(json, "rebooting", &result->rebooting, problem) &&
                      get_text(json, "message", result->message.text, sizeof(result->message.text), problem));
}
