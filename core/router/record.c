#include "core/router/record.h"

#include "core/base/version.h"
#include "core/request/describe.h"
#include "core/router/audit.h"
#include "core/router/fold.h"
#include "core/router/run.h"

#include <stdlib.h>
#include <string.h>

static bool write_line(struct router *router, const char *event, json_object *fields, struct problem *problem)
{
    if (audit_write(router->audit, event, fields, problem))
        return true;
    problem_set(problem, "the audit log cannot be written, so nothing runs until the operator mends that: %s",
                problem->text);
    console_log(router->console, TONE_BAD, problem->text, NULL);
    return false;
}

static void set_client(json_object *fields, const struct asker *asker)
{
    json_object *client = js_set(fields, "client", js_object());
    js_set_int(client, "number", asker->number);
    js_set_int(client, "pid", asker->pid);
    js_set_int(client, "uid", asker->uid);
    js_set_string(client, "user", asker->user);
    js_set_string(client, "process", asker->process);
}

static void set_folded(json_object *fields, const char *key, char *hosts)
{
    js_set_string(fields, key, hosts);
    free(hosts);
}

static json_object *job_fields(const struct job *job)
{
    json_object *fields = js_object();
    js_set_string(fields, "id", job->id);
    return fields;
}

bool record_start(struct router *router, const char *socket, struct problem *problem)
{
    json_object *fields = js_object();
    js_set_string(fields, "version", FLEETGATE_VERSION);
    js_set_string(fields, "socket", socket);
    js_set_string(fields, "client_user", router->options->client_user);
    return audit_write(router->audit, "start", fields, problem);
}

bool record_request(struct job *job, struct problem *problem)
{
    const struct request_fields *request = request_fields(job->request);
    json_object *fields = job_fields(job);
    set_client(fields, &job->asker);
    js_set_string(fields, "hosts", job->hosts);
    js_set_string(fields, "reason", request->reason);
    js_set_string(fields, "session", request->session);
    js_set_string(fields, "requester", request->requester);
    js_set_string(fields, "summary", job->summary);
    size_t length = 0;
    const char *steps = js_print(js_set(fields, "steps", describe_steps_for_audit(job->request)), &length);
    sha256_hex(job->fingerprint, steps, length);
    js_set_int(fields, "time_limit", request->time_limit);
    if (request->forward_agent)
        js_set_bool(fields, "forward_agent", true);
    js_set_string(fields, "secret", request->secret_label);
    if (request->rollout.given) {
        json_object *rollout = js_set(fields, "rollout", js_object());
        js_set_int(rollout, "first", (int64_t)request->rollout.first);
        js_set_int(rollout, "batch", (int64_t)request->rollout.batch);
        js_set_int(rollout, "max_failures", (int64_t)request->rollout.max_failures);
    }
    return write_line(job->router, "request", fields, problem);
}

void record_refusal(struct router *router, const struct asker *asker, const char *id, enum outcome outcome,
                    const char *message)
{
    struct problem problem;
    json_object *fields = js_object();
    js_set_string(fields, "id", id);
    set_client(fields, asker);
    js_set_string(fields, "cause", outcome_name(outcome));
    js_set_string(fields, "message", message);
    write_line(router, "refusal", fields, &problem);
}

const char *prompt_verdict(enum prompt_end end)
{
    static const char *const verdicts[] = {
        [PROMPT_ACCEPTED] = "approved",
        [PROMPT_DENIED] = "denied",
        [PROMPT_TIMED_OUT] = "timeout",
        [PROMPT_CROWDED_OUT] = "withdrawn",
    };
    return verdicts[end];
}

static bool takes_part(const struct run *run)
{
    return run->state == RUN_OFFERED || run->state == RUN_READY;
}

static bool is_left_out(const struct run *run)
{
    return !takes_part(run) && run->leg_count == 0 && !run->same_as;
}

static const char *path_text(const struct program *program)
{
    return program->path ? program->path : "";
}

static int compare_offers(const struct run *one, const struct run *other)
{
    if (one->state != RUN_OFFERED || other->state != RUN_OFFERED)
        return (one->state == RUN_OFFERED) - (other->state == RUN_OFFERED);
    int order = strcmp(one->channel.peer->hello.user, other->channel.peer->hello.user);
    for (size_t i = 0; order == 0 && i < one->offer.program_count; i++)
        order = strcmp(path_text(&one->offer.programs[i]), path_text(&other->offer.programs[i]));
    return order;
}

static json_object *programs_shown(const struct job *job)
{
    json_object *programs = js_array();
    size_t count = 0;
    struct group *groups = fold_groups(job, compare_offers, &count);
    for (struct group *group = groups; group < groups + count; group++) {
        const struct run *run = group->first;
        if (run->state != RUN_OFFERED)
            continue;
        json_object *entry = js_append(programs, js_object());
        set_folded(entry, "hosts", group_hosts(group));
        js_set_string(entry, "user", run->channel.peer->hello.user);
        json_object *paths = js_set(entry, "paths", js_array());
        for (size_t i = 0; i < run->offer.program_count; i++) {
            const char *path = run->offer.programs[i].path;
            js_append(paths, path ? js_text(path, strlen(path)) : NULL);
        }
    }
    groups_free(groups, count);
    return programs;
}

bool record_answer(struct job *job, const struct answer_record *answer, struct problem *problem)
{
    json_object *fields = job_fields(job);
    js_set_string(fields, "prompt", answer->prompt);
    js_set_string(fields, "key", answer->key);
    js_set_string(fields, "verdict", answer->verdict);
    js_set_string(fields, "message", answer->message);
    js_set_string(fields, "hosts", answer->hosts);
    if (!answer->hosts) {
        set_folded(fields, "hosts", fold_hosts(job, takes_part, NULL));
        set_folded(fields, "left_out", fold_hosts(job, is_left_out, NULL));
        js_set(fields, "programs", programs_shown(job));
    }
    return write_line(job->router, "answer", fields, problem);
}

static void set_files(json_object *result, const struct run *run)
{
    json_object *files = NULL;
    for (size_t i = 0; i < run->step_count; i++) {
        const struct step_end *end = &run->steps[i].end;
        if (end->file_state == FILE_NONE)
            continue;
        files = files ? files : js_set(result, "files", js_array());
        json_object *file = js_append(files, js_object());
        js_set_string(file, "path", end->file_path);
        js_set_string(file, "state", file_state_name(end->file_state));
        js_set_int(file, "size", (int64_t)end->file_size);
    }
}

void record_result(struct job *job)
{
    json_object *fields = job_fields(job);
    json_object *results = js_set(fields, "results", js_array());
    size_t count = 0;
    struct group *groups = fold_groups(job, compare_endings, &count);
    for (struct group *group = groups; group < groups + count; group++) {
        const struct run *run = group->first;
        json_object *result = js_append(results, js_object());
        set_folded(result, "hosts", group_hosts(group));
        js_set_string(result, "outcome", outcome_name(run->outcome));
        if (run->outcome == OUTCOME_OK)
            js_set_int(result, "exit_code", run_exit_code(run));
        js_set_string(result, "message", run->message);
        set_files(result, run);
    }
    groups_free(groups, count);
    struct problem problem;
    write_line(job->router, "result", fields, &problem);
}

void record_event(struct router *router, const char *event, const struct asker *asker, const char *key,
                  const char *value)
{
    struct problem problem;
    json_object *fields = js_object();
    js_set_string(fields, key, value);
    if (asker)
        set_client(fields, asker);
    write_line(router, event, fields, &problem);
}
