#include "core/client/flags.h"

#include "core/base/text.h"
#include "core/client/loose_json.h"
#include "hostsdb/hostname.h"

#include <stdlib.h>
#include <string.h>

#define WEEK_SECONDS (7UL * 24 * 3600)

bool flags_labels(const struct invocation *invocation, json_object *request, struct problem *problem)
{
    static const char *const labels[] = {"reason", "session", "requester", "id"};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        const char *text = option_text(invocation, labels[i]);
        js_set_string(request, labels[i], text && text[0] ? text : NULL);
    }
    uint64_t seconds = 0;
    if (!option_number(invocation, "time-limit", 1, WEEK_SECONDS, &seconds, problem))
        return false;
    if (seconds > 0)
        js_set_int(request, "time_limit", (int64_t)seconds);
    return true;
}

bool flags_json(const char *name, const char *text, size_t length, json_object *object,
                struct problem *problem)
{
    json_object *value = loose_parse(text, length, problem);
    return value ? js_set(object, name, value) != NULL : fail(problem, "--%s: %s", name, problem->text);
}

static bool read_rollout(const char *plan, json_object *request, struct problem *problem)
{
    static const char *const keys[] = {"first", "batch", "max_failures", NULL};
    if (plan[0] == '{')
        return flags_json("rollout", plan, strlen(plan), request, problem);
    json_object *rollout = js_set(request, "rollout", js_object());
    char *copy = xstrdup(plan);
    bool good = true;
    for (char *rest = copy, *value; good && (value = strsep(&rest, ","));) {
        const char *key = strsep(&value, "=");
        uint64_t number = 0;
        good = value && is_one_of(key, keys) && text_to_number(value, INT32_MAX, &number);
        js_set_int(rollout, key, (int64_t)number);
    }
    free(copy);
    return good || fail(problem, "--rollout takes a plan such as first=1,batch=10,max_failures=0");
}

bool flags_fleet(const struct invocation *invocation, json_object *request, struct problem *problem)
{
    js_set_bool(request, "privileged", !option_given(invocation, "no-privilege"));
    js_set_string(request, "run_as", option_text(invocation, "run-as"));
    const char *plan = option_text(invocation, "rollout");
    return !plan || read_rollout(plan, request, problem);
}

void flags_hosts(const struct strlist *sets, json_object *request)
{
    struct host_name name;
    struct problem ignored;
    if (sets->count == 1 && host_name_parse(sets->items[0], &name, &ignored))
        js_set_string(request, "host", sets->items[0]);
    else if (sets->count > 0)
        js_set(request, "hosts", js_strings(sets->items, sets->count));
}
