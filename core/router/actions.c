#include "core/router/actions.h"

#include "core/base/map.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/base/workers.h"
#include "core/router/agent.h"
#include "core/router/course.h"
#include "core/router/freshness.h"
#include "core/router/jobs.h"
#include "core/router/journal.h"
#include "core/router/page.h"
#include "core/router/peers.h"
#include "core/router/record.h"
#include "core/router/run.h"
#include "core/router/status.h"
#include "core/router/waiter.h"
#include "hostsdb/hostname.h"
#include "hostsdb/hostset.h"
#include "hostsdb/notes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_OWED 1024

/* One request being served. An action may take over `request`, `names` and `fd`. */
struct call {
    struct client *client;
    struct request *request;
    const struct request_fields *fields;
    struct strlist names;
    int fd;
    enum outcome outcome; /* of a refusal */
    struct problem problem;
};

static json_object *new_reply(const char *id, enum outcome outcome, const char *message)
{
    json_object *reply = js_object();
    js_set_string(reply, "id", id ? id : "");
    js_set_string(reply, "status", outcome_status(outcome));
    js_set_string(reply, "cause", outcome_cause(outcome));
    js_set_string(reply, "message", message);
    js_set_string(reply, "version", FLEETGATE_VERSION);
    return reply;
}

/* Takes over the reply, and sends it if the action `worked`. */
static bool send_if(struct call *call, json_object *reply, bool worked)
{
    if (worked)
        client_send_line(call->client, reply, NULL, 0);
    else
        json_object_put(reply);
    return worked;
}

static bool send_message(struct call *call, const char *message)
{
    return send_if(call, new_reply(call->fields->id, OUTCOME_OK, message), true);
}

static bool refresh_hostsdb(struct router *router, struct problem *problem)
{
    if (!hostsdb_is_stale(router->hostsdb))
        return true;
    struct hostsdb *fresh = hostsdb_load(router->options->config, problem);
    if (!fresh)
        return false;
    hostsdb_free(router->hostsdb);
    router->hostsdb = fresh;
    peers_forget_names(router->peers);
    return true;
}

/* With no host in the request, the one name is this machine's. */
static bool expand_hosts(struct call *call)
{
    struct router *router = call->client->router;
    const struct request_fields *fields = call->fields;
    struct host_name parts;
    if (!refresh_hostsdb(router, &call->problem))
        return false;
    if (fields->per_host)
        return hostset_expand(router->hostsdb, &fields->hosts, &call->names, &call->problem);
    const char *name = fields->hosts.count > 0 ? fields->hosts.items[0] : "localhost";
    if (!host_name_parse(name, &parts, &call->problem))
        return fail(&call->problem, "%s%s", call->problem.text,
                    strpbrk(name, ",[!") || name[0] == '@'
                        ? "; \"host\" is one name, and a set goes in \"hosts\""
                        : "");
    strlist_add(&call->names, name);
    return true;
}

static struct job *new_job(struct call *call)
{
    struct client *client = call->client;
    struct router *router = client->router;
    if (!expand_hosts(call))
        return NULL;
    if (map_get(router->jobs_by_id, call->fields->id) || journal_has(router, call->fields->id)) {
        problem_set(&call->problem, REPEATED_ID);
        return NULL;
    }
    call->outcome = OUTCOME_REFUSED;
    if (!jobs_have_room(client, &call->problem))
        return NULL;
    struct job *job = job_new(router, call->fields->id, &call->names);
    job->asker = client->asker;
    job->owner = client;
    job->per_host = call->fields->per_host;
    return job;
}

static bool has_source(const struct request_fields *fields)
{
    for (size_t i = 0; i < fields->step_count; i++)
        if (fields->steps[i].file.source.name)
            return true;
    return false;
}

static bool check_needs(struct call *call)
{
    struct stat status;
    if (has_source(call->fields) && (fstat(call->fd, &status) != 0 || !S_ISREG(status.st_mode)))
        return fail(&call->problem, "a \"source\" must come with the descriptor of an open regular file; use "
                                    "`fleetgate copy`, or send \"content\"");
    if (call->fields->forward_agent && !agent_is_available()) {
        call->outcome = OUTCOME_NOT_STARTED;
        return fail(&call->problem,
                    "the console has no SSH agent to forward; the operator must start it with "
                    "SSH_AUTH_SOCK set");
    }
    return true;
}

static bool serve_exec(struct call *call)
{
    struct job *job = check_needs(call) ? new_job(call) : NULL;
    if (!job)
        return false;
    job_set_request(job, call->request, call->fd);
    call->request = NULL;
    if (job->source)
        call->fd = -1;
    if (!record_request(job, &call->problem)) {
        call->outcome = OUTCOME_NOT_STARTED;
        job_free(job);
        return false;
    }
    bool streams = call->fields->reply.stream && job->run_count == 1;
    waiter_add(call->client, job, call->fields, streams);
    job_start(job, streams);
    return true;
}

static bool serve_start(struct call *call)
{
    struct job *job = new_job(call);
    if (!job)
        return false;
    job->summary = xstrdup("(open links)");
    record_event(job->router, "connect", &job->asker, "hosts", job->hosts);
    waiter_add(call->client, job, call->fields, false);
    job_start(job, false);
    return true;
}

struct closing {
    const struct strlist *names;
    struct strlist *closed;
};

static bool close_link(struct peer *peer, size_t index, void *arg)
{
    const struct closing *closing = arg;
    strlist_add(closing->closed, closing->names->items[index]);
    peers_remove(peer->router->peers, peer);
    return false;
}

static bool serve_stop(struct call *call)
{
    struct router *router = call->client->router;
    struct strlist closed = {};
    if (!expand_hosts(call))
        return false;
    peers_each_named(router->peers, &call->names, close_link, &(struct closing){&call->names, &closed});
    if (closed.count == 0)
        return send_message(call, "no link was open");
    char *hosts = hostset_fold(&closed);
    char *message = xasprintf("closed the link%s to %s", plural(closed.count), hosts);
    record_event(router, "disconnect", &call->client->asker, "hosts", hosts);
    send_message(call, message);
    free(message);
    free(hosts);
    strlist_free(&closed);
    return true;
}

static struct job *find_job(struct call *call)
{
    struct job *job = jobs_find(call->client, call->fields->job);
    if (!job)
        problem_set(
            &call->problem,
            "the job \"%s\" is unknown or has expired. A result is kept for up to an hour after a client "
            "has had it, and a request that still waited for its key ends with the console; `status` "
            "lists the open jobs, and the operator's `fleetgate audit` the past ones",
            call->fields->job);
    return job;
}

static const struct run *find_run(struct call *call, const struct job *job)
{
    const struct strlist *hosts = &call->fields->hosts;
    if (hosts->count == 0 && job->run_count == 1)
        return &job->runs[0];
    FOR_EACH_RUN (run, job)
        if (hosts->count == 1 && strcasecmp(run->name, hosts->items[0]) == 0)
            return run;
    problem_set(&call->problem, "to page through output, \"host\" must name one of the job's hosts: %s",
                job->hosts);
    return NULL;
}

static bool send_page(struct call *call, const struct run *run)
{
    const struct request_fields *fields = call->fields;
    struct buf data = {};
    json_object *reply = new_reply(fields->id, OUTCOME_OK, NULL);
    js_set_string(reply, "job", run->job->id);
    js_set_string(reply, "host", run->name);
    bool found = page_read(reply, &data, run_result(run), &fields->page, &call->problem);
    if (!fields->reply.stream)
        js_set_base64(reply, "data", data.data, data.len);
    else if (data.len > 0)
        send_output_event(call->client, fields->id, fields->page.of_stderr, data.data, data.len);
    buf_free(&data);
    return send_if(call, reply, found);
}

static bool serve_wait(struct call *call)
{
    struct job *job = find_job(call);
    if (!job)
        return false;
    if (!call->fields->page.given) {
        job_pursue_lost(job);
        waiter_add(call->client, job, call->fields, false);
        return true;
    }
    const struct run *run = find_run(call, job);
    return run && send_page(call, run);
}

static bool serve_cancel(struct call *call)
{
    struct job *job = find_job(call);
    if (!job)
        return false;
    record_event(job->router, "cancel", &call->client->asker, "id", job->id);
    job_cancel(job);
    return serve_wait(call);
}

static bool serve_ping(struct call *call)
{
    return send_message(call, "pong");
}

static bool serve_status(struct call *call)
{
    if (call->fields->hosts.count > 0 && !expand_hosts(call))
        return false;
    json_object *reply = new_reply(call->fields->id, OUTCOME_OK, NULL);
    status_of_links(reply, call->client, &call->names);
    return send_if(call, reply, true);
}

static bool serve_hosts(struct call *call)
{
    struct router *router = call->client->router;
    json_object *reply = new_reply(call->fields->id, OUTCOME_OK, NULL);
    return send_if(call, reply,
                   refresh_hostsdb(router, &call->problem) && status_of_hosts(reply, router, &call->problem));
}

struct note_task {
    struct router *router;
    uint32_t session;
    struct request *request;
    bool stored;
    struct problem problem;
};

static void store_note(void *arg)
{
    struct note_task *task = arg;
    const struct request_fields *fields = request_fields(task->request);
    task->stored =
        notes_update(fields->hosts.items[0], fields->note_description, fields->note_os, &task->problem);
}

static void on_note_stored(void *arg)
{
    struct note_task *task = arg;
    struct client *client = NULL;
    TAILQ_FOREACH (client, &task->router->clients, next) {
        if (client->asker.number != task->session)
            continue;
        client->owed--;
        client_send_line(client,
                         new_reply(request_fields(task->request)->id,
                                   task->stored ? OUTCOME_OK : OUTCOME_REFUSED,
                                   task->stored ? "noted" : task->problem.text),
                         NULL, 0);
    }
    request_free(task->request);
    free(task);
}

static bool serve_note(struct call *call)
{
    struct client *client = call->client;
    if (!expand_hosts(call))
        return false;
    record_event(client->router, "note", &client->asker, "host", call->names.items[0]);
    struct note_task *task = xcalloc(1, sizeof(*task));
    *task = (struct note_task){
        .router = client->router, .session = client->asker.number, .request = call->request};
    call->request = NULL;
    client->owed++;
    workers_run(client->router->disk, store_note, on_note_stored, task);
    return true;
}

static bool serve(struct call *call, json_object *json)
{
    static bool (*const actions[])(struct call *call) = {
        [ACTION_EXEC] = serve_exec,     [ACTION_PING] = serve_ping,   [ACTION_START] = serve_start,
        [ACTION_STOP] = serve_stop,     [ACTION_WAIT] = serve_wait,   [ACTION_CANCEL] = serve_cancel,
        [ACTION_STATUS] = serve_status, [ACTION_HOSTS] = serve_hosts, [ACTION_NOTE] = serve_note,
    };
    /* It is ignored, so it could hold a tree of any size for as long as the job lives. */
    json_object_object_del(json, "version");
    call->request = request_validate(json, &call->problem);
    if (!call->request)
        return false;
    call->fields = request_fields(call->request);
    if (call->client->owed >= MOST_OWED) {
        call->outcome = OUTCOME_REFUSED;
        return fail(&call->problem, "this connection already waits for %d replies, which is the limit",
                    MOST_OWED);
    }
    return freshness_check(call->client->router->freshness, call->fields, time(NULL), &call->problem) &&
           actions[call->fields->action](call);
}

void actions_serve(struct client *client, const char *line, size_t length, int fd)
{
    struct call call = {.client = client, .fd = fd, .outcome = OUTCOME_INVALID};
    json_object *json = line ? js_parse(line, length, &call.problem) : NULL;
    if (!line)
        problem_set(&call.problem,
                    "the request is too large: the limit is 1 MiB a line; send a large file with "
                    "`fleetgate copy`");
    if (!json || !serve(&call, json)) {
        struct problem ignored;
        const char *id = NULL;
        js_get_plain(json, "id", REQUEST_ID_LIMIT, &id, &ignored);
        record_refusal(client->router, &client->asker, id, call.outcome, call.problem.text);
        client_send_line(client, new_reply(id, call.outcome, call.problem.text), NULL, 0);
    }
    if (call.fd >= 0)
        close(call.fd);
    strlist_free(&call.names);
    request_free(call.request);
    json_object_put(json);
}
