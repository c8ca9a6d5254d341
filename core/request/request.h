/* A request, and the one validator that makes it. The router and every gate run this same code. */
#pragma once

#include "core/base/clock.h"
#include "core/base/json.h"
#include "core/request/step.h"

#define REQUEST_LIMIT MIB
#define REQUEST_MOST_STEPS 64
#define REQUEST_MOST_SECONDS (7L * 24 * 3600)
#define REQUEST_ID_LIMIT 128

enum action {
    ACTION_EXEC,
    ACTION_PING,
    ACTION_START,
    ACTION_STOP,
    ACTION_WAIT,
    ACTION_CANCEL,
    ACTION_STATUS,
    ACTION_HOSTS,
    ACTION_NOTE,
};

struct rollout {
    bool given;
    size_t first;        /* hosts in the first batch; 0: as many as in the others */
    size_t batch;        /* hosts in each later batch; 0: all the rest */
    size_t max_failures; /* one more than this stops it */
};

/* How the client wants to be answered. None of it changes what runs. */
struct reply_options {
    int64_t within_ms; /* answer "pending" after this long; -1: only when the job is over */
    size_t fold;       /* fold equal results, with at most this much output; 0: the plain reply */
    bool stream;
    bool progress;
};

/* A stretch of one host's output, asked for with `wait`. */
struct page {
    bool given;
    bool of_stderr;
    uint64_t offset;
    size_t length;
};

/* Every string is plain (C6) unless its comment says otherwise, and NULL where the request leaves it out. */
struct request_fields {
    enum action action;
    const char *id; /* never NULL */
    bool has_time;  /* always, for exec */
    time_t time;

    struct strlist hosts; /* HOSTS strings, not yet expanded; none means this machine */
    bool per_host;        /* came as `hosts`, so the reply has `results` */

    struct step *steps;
    size_t step_count;
    bool per_step;   /* came as `steps`, so the reply has `steps` */
    bool privileged; /* some step is */
    bool forward_agent;
    unsigned time_limit; /* seconds, for all the steps on one host */
    struct rollout rollout;
    const char *secret_label; /* NULL: no secret */
    bool secret_on_fd;

    const char *reason;
    const char *session;
    const char *requester;

    const char *job;
    struct page page;
    struct reply_options reply;
    const char *note_description;
    const char *note_os;
};

struct request;

/* Takes a reference to `json`, which must not change afterwards. NULL with a problem if it is refused. */
struct request *request_validate(json_object *json, struct problem *problem);
const struct request_fields *request_fields(const struct request *request) NEVER_NULL;
void request_free(struct request *request);

/* Whether a grant could cover it: nothing privileged, no secret and no agent (C8). */
bool request_is_grantable(const struct request *request);

/* What a gate gets: the validated tree without the fields that only concern the router. */
json_object *request_for_gate(const struct request *request);
