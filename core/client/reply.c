#include "core/client/reply.h"

#include "core/base/encode.h"
#include "core/request/step.h"

#include <string.h>

const char *field_text(json_object *object, const char *key)
{
    const char *text = js_string(object, key);
    return text ? text : "";
}

bool field_is(json_object *object, const char *key, const char *text)
{
    return strcmp(field_text(object, key), text) == 0;
}

void field_decode(struct buf *out, json_object *object, const char *key)
{
    const char *text = field_text(object, key);
    decode_base64(out, text, strlen(text));
}

json_object *field_item(json_object *object, const char *key, size_t index)
{
    json_object *array = js_member(object, key, json_type_array);
    return index < js_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

bool reply_answers(json_object *message, const char *id)
{
    return !js_string(message, "event") && (field_is(message, "id", id) || field_is(message, "id", ""));
}

enum outcome result_outcome(json_object *result)
{
    enum outcome outcome = OUTCOME_LOST;
    const char *name = field_text(result, field_is(result, "status", "error") ? "cause" : "status");
    return outcome_parse(name, &outcome) ? outcome : OUTCOME_LOST;
}

static int step_exit_code(json_object *step)
{
    struct stage_end ends[STEP_MOST_STAGES];
    size_t count = 0;
    for (json_object *stage; count < COUNT_OF(ends) && (stage = field_item(step, "stages", count)); count++)
        ends[count] = (struct stage_end){(int)js_int(stage, "exit_code"), (int)js_int(stage, "signal")};
    return count > 0 ? pipeline_exit_code(ends, count) : 0;
}

static int result_exit_code(json_object *result)
{
    if (js_member(result, "exit_code", json_type_int))
        return (int)js_int(result, "exit_code");
    int code = step_exit_code(result);
    json_object *step;
    for (size_t i = 0; (step = field_item(result, "steps", i)); i++)
        if (step_exit_code(step) != 0)
            code = step_exit_code(step);
    return code;
}

static void count_result(struct tally *tally, json_object *result, size_t hosts)
{
    tally->total += hosts;
    if (field_is(result, "status", "pending")) {
        tally->pending += hosts;
        return;
    }
    enum outcome outcome = result_outcome(result);
    tally->outcomes[outcome] += hosts;
    int code = outcome == OUTCOME_OK ? result_exit_code(result) : 0;
    if (code != 0) {
        tally->exited_badly += hosts;
        tally->exit_code = code;
    }
}

struct tally reply_tally(json_object *reply)
{
    struct tally tally = {};
    json_object *group, *results = js_member(reply, "results", json_type_object);
    for (size_t i = 0; (group = field_item(reply, "groups", i)); i++)
        count_result(&tally, group, (size_t)js_int(group, "count"));
    if (results) {
        struct json_object_iter host;
        json_object_object_foreachC(results, host)
        {
            count_result(&tally, host.val, 1);
        }
    }
    if (tally.total == 0)
        count_result(&tally, reply, 1);
    return tally;
}

size_t tally_succeeded(const struct tally *tally)
{
    return tally->outcomes[OUTCOME_OK] - tally->exited_badly;
}

bool tally_nothing_ran(const struct tally *tally)
{
    const size_t *hosts = tally->outcomes;
    return tally->pending + hosts[OUTCOME_OK] + hosts[OUTCOME_KILLED] + hosts[OUTCOME_LOST] == 0;
}

int tally_exit_status(const struct tally *tally)
{
    if (tally_succeeded(tally) == tally->total)
        return 0;
    if (tally_nothing_ran(tally))
        return EXIT_NOTHING_RAN;
    if (tally->outcomes[OUTCOME_KILLED] == tally->total)
        return EXIT_KILLED;
    if (tally->outcomes[OUTCOME_LOST] + tally->pending == tally->total)
        return EXIT_END_UNKNOWN;
    return tally->total == 1 && tally->exit_code > 0 && tally->exit_code <= 255 ? tally->exit_code : 1;
}
