#include "core/client/flags.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/client/loose_json.h"
#include "core/request/request.h"
#include "hostsdb/hostname.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool flags_labels(const struct invocation *invocation, json_object *request, struct problem *problem)
{
    static const char *const labels[] = {"reason", "session", "requester", "id"};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        const char *text = option_text(invocation, labels[i]);
        js_set_string(request, labels[i], text && text[0] ? text : NULL);
    }
    uint64_t seconds = 0;
    if (!option_number(invocation, "time-limit", 1, REQUEST_MOST_SECONDS, &seconds, problem))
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

/* The file may be a pipe, as from <(...), so the read may block. */
bool flags_read_file(const char *path, struct buf *text, struct problem *problem)
{
    bool is_input = strcmp(path, "-") == 0;
    int fd = is_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    bool whole = fd >= 0 && read_all(fd, REQUEST_LIMIT, text);
    if (!whole && errno == EFBIG)
        problem_set(problem, "%s is over a request's limit of 1 MiB; send it with `fleetgate copy`", path);
    else if (!whole)
        problem_set(problem, "cannot read %s: %s", path, strerror(errno));
    if (fd >= 0 && !is_input)
        close(fd);
    return whole;
}

bool flags_input(const struct invocation *invocation, json_object *request, struct problem *problem)
{
    const char *given = option_text(invocation, "stdin"), *path = option_text(invocation, "stdin-file");
    if (given && path)
        return fail(problem, "give --stdin or --stdin-file, not both");
    if (!given && !path)
        return true;
    struct buf text = {};
    buf_puts(&text, given ? given : "");
    bool good = (given || flags_read_file(path, &text, problem)) &&
                (text_is_utf8(text.data, text.len) ||
                 fail(problem, "the input is not UTF-8 text; send binary data with `fleetgate copy`"));
    if (good)
        js_set(request, "stdin", js_text(text.data, text.len));
    buf_free(&text);
    return good;
}
