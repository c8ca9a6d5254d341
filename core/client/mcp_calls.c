#include "core/client/mcp_calls.h"

#include "core/base/clock.h"
#include "core/client/connection.h"
#include "core/client/mcp_result.h"
#include "core/client/overview.h"
#include "core/client/reply.h"
#include "core/client/report.h"
#include "core/client/source.h"

#include <stdlib.h>
#include <sys/queue.h>

#define MOST_CALLS 256
#define GRACE_MS 1500     /* for the router's reply, once the longest wait is over */
#define HOST_LIST_MS 2000 /* a suspended console must not keep a client from starting */
#define HEARTBEAT_MS 3000
#define HOSTS_IN_REFUSAL 2000

enum stage {
    ASKING_FOR_HOSTS,
    HASHING,
    ASKING,
};

struct call {
    TAILQ_ENTRY(call) link;
    struct answer answer;
    struct plan plan;
    enum stage stage;
    json_object *asked; /* the request whose reply is awaited */
    json_object *hosts;
    struct source_file *source;
    int64_t started, deadline;

    json_object *progress_token;
    struct buf progress;
    int64_t progress_count, next_heartbeat;
};

struct calls {
    const char *socket_option;
    size_t budget;
    struct connection *connection;
    TAILQ_HEAD(, call) open;
    size_t count;
};

struct calls *calls_new(const char *socket_option, size_t budget)
{
    struct calls *calls = xcalloc(1, sizeof(*calls));
    calls->socket_option = socket_option;
    calls->budget = budget;
    TAILQ_INIT(&calls->open);
    return calls;
}

static void forget(struct calls *calls, struct call *call)
{
    TAILQ_REMOVE(&calls->open, call, link);
    calls->count--;
    answer_nothing(&call->answer);
    source_close(call->source);
    plan_free(&call->plan);
    json_object_put(call->asked);
    json_object_put(call->hosts);
    json_object_put(call->progress_token);
    buf_free(&call->progress);
    free(call);
}

void calls_free(struct calls *calls)
{
    connection_close(calls->connection);
    for (struct call *call = TAILQ_FIRST(&calls->open), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        forget(calls, call);
    }
    free(calls);
}

static bool has_sent_job(const struct call *call)
{
    return call->stage == ASKING && field_is(call->asked, "action", "exec");
}

static void give_up(struct calls *calls, struct call *call, const char *cause)
{
    struct buf text = {};
    if (has_sent_job(call))
        buf_printf(
            &text,
            "END UNKNOWN: %s. The job may have started, so do not send it again. Once a console answers, "
            "find out with wait {\"job\":\"%s\"}",
            cause, field_text(call->asked, "id"));
    else
        buf_printf(&text, "%s: %s", field_is(call->plan.request, "action", "exec") ? "NOT RUN" : "ERROR",
                   cause);
    result_from_failure(&call->answer, &call->plan, text.data, calls->budget);
    buf_free(&text);
    forget(calls, call);
}

/* Takes over the request. */
static void ask(struct calls *calls, struct call *call, enum stage stage, json_object *request)
{
    struct problem problem;
    json_object_put(call->asked);
    call->asked = request;
    if (!calls->connection)
        calls->connection = connection_open(calls->socket_option, &problem);
    if (calls->connection &&
        connection_send(calls->connection, request, source_descriptor(call->source), &problem))
        call->stage = stage;
    else
        give_up(calls, call, problem.text);
}

static void ask_main(struct calls *calls, struct call *call)
{
    json_object *form = js_member(call->plan.request, "reply", json_type_object);
    json_object *page = js_member(call->plan.request, "page", json_type_object);
    if (page)
        js_set_int(page, "length", (int64_t)calls->budget);
    if (form)
        js_set_int(form, "within_ms", MAX(0, call->started + call->plan.wait_ms - now_ms()));
    if (form && call->progress_token)
        js_set_bool(form, "progress", true);
    ask(calls, call, ASKING, json_object_get(call->plan.request));
}

static void proceed(struct calls *calls, struct call *call)
{
    struct problem problem;
    if (!source_open(call->plan.request, &call->source, &problem))
        give_up(calls, call, problem.text);
    else if (call->source)
        call->stage = HASHING;
    else
        ask_main(calls, call);
}

void calls_start(struct calls *calls, struct answer answer, struct plan plan, json_object *progress_token)
{
    struct call *call = xcalloc(1, sizeof(*call));
    int64_t now = now_ms();
    *call = (struct call){
        .answer = answer,
        .plan = plan,
        .started = now,
        .deadline = now + (plan.request ? LONGEST_WAIT_MS + GRACE_MS : HOST_LIST_MS),
        .progress_token = json_object_get(progress_token),
        .next_heartbeat = progress_token ? now + HEARTBEAT_MS : INT64_MAX,
    };
    TAILQ_INSERT_TAIL(&calls->open, call, link);
    if (++calls->count > MOST_CALLS)
        give_up(calls, call, "too many calls are open; put many hosts or steps in one call");
    else if (plan.needs_host_list)
        ask(calls, call, ASKING_FOR_HOSTS, new_request("hosts"));
    else
        proceed(calls, call);
}

static void refuse_without_host(struct calls *calls, struct call *call)
{
    struct buf text = {};
    buf_puts(&text, "NOT RUN: \"host\" is required, since there are several machines. For this one, send "
                    "\"host\": \"localhost\".\n");
    overview_hosts(&text, call->hosts, HOSTS_IN_REFUSAL);
    answer_tool(&call->answer, &text, true);
    buf_free(&text);
    forget(calls, call);
}

static void take_reply(struct calls *calls, struct call *call, json_object *reply)
{
    if (call->stage == ASKING_FOR_HOSTS)
        call->hosts = json_object_get(reply);
    if (call->stage == ASKING_FOR_HOSTS && !field_is(reply, "status", "ok")) {
        give_up(calls, call, field_text(reply, "message"));
    } else if (call->stage == ASKING || !call->plan.request) {
        result_from_reply(&call->answer, &call->plan, reply, call->hosts, calls->budget);
        forget(calls, call);
    } else if (field_is(call->plan.request, "action", "exec") && js_bool(reply, "remote")) {
        refuse_without_host(calls, call);
    } else {
        proceed(calls, call);
    }
}

static void tell_progress(struct call *call)
{
    const char *otherwise = call->stage == HASHING ? "reading the source" : "waiting";
    notify_progress(call->answer.out, call->progress_token, ++call->progress_count,
                    call->progress.len > 0 ? call->progress.data : otherwise);
    call->next_heartbeat = now_ms() + HEARTBEAT_MS;
}

static void take_message(struct calls *calls, json_object *message)
{
    struct call *call = TAILQ_FIRST(&calls->open);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see TAILQ_REMOVE move the head */
    while (call && !(call->asked && field_is(message, "id", field_text(call->asked, "id"))))
        call = TAILQ_NEXT(call, link);
    if (call && !js_string(message, "event")) {
        take_reply(calls, call, message);
    } else if (call && call->progress_token) {
        buf_truncate(&call->progress, 0);
        report_progress(&call->progress, message);
        tell_progress(call);
    }
}

void calls_cancel(struct calls *calls, json_object *id)
{
    struct call *call = TAILQ_FIRST(&calls->open);
    while (call && !json_object_equal(call->answer.id, id))
        call = TAILQ_NEXT(call, link);
    if (!call)
        return;
    if (has_sent_job(call))
        connection_cancel_job(calls->connection, field_text(call->asked, "id"));
    forget(calls, call);
}

bool calls_are_open(const struct calls *calls)
{
    return calls->count > 0;
}

struct pollfd calls_pollfd(const struct calls *calls, int *timeout_ms)
{
    int64_t soonest = INT64_MAX;
    const struct call *call;
    TAILQ_FOREACH (call, &calls->open, link)
        soonest = MIN(soonest, call->stage == HASHING ? 0 : MIN(call->deadline, call->next_heartbeat));
    *timeout_ms = soonest == INT64_MAX ? -1 : (int)MAX(0, soonest - now_ms());
    return calls->connection ? connection_pollfd(calls->connection) : (struct pollfd){.fd = -1};
}

static void receive(struct calls *calls, short revents)
{
    connection_transfer(calls->connection, revents);
    for (struct arrival got; connection_next(calls->connection, &got); json_object_put(got.message))
        take_message(calls, got.message);
    const char *failure = connection_failure(calls->connection);
    if (!failure)
        return;
    for (struct call *call = TAILQ_FIRST(&calls->open), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (call->stage != HASHING)
            give_up(calls, call, failure);
    }
    connection_close(calls->connection);
    calls->connection = NULL;
}

/* A block at a time, so that a large source holds up no other call. */
static void hash_some(struct calls *calls, struct call *call)
{
    struct problem problem;
    bool done = false;
    if (!source_hash_some(call->source, &done, &problem))
        give_up(calls, call, problem.text);
    else if (done)
        ask_main(calls, call);
}

void calls_advance(struct calls *calls, short revents)
{
    if (revents)
        receive(calls, revents);
    int64_t now = now_ms();
    for (struct call *call = TAILQ_FIRST(&calls->open), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        if (now >= call->deadline)
            give_up(calls, call,
                    call->stage == HASHING
                        ? "the source is too slow to read in one call; use `fleetgate copy`"
                        : CONSOLE_SILENT);
        else if (now >= call->next_heartbeat)
            tell_progress(call);
        else if (call->stage == HASHING)
            hash_some(calls, call);
    }
}
