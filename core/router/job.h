/*
 * A job is one request, and a run is its course on one host. Events change a run's state and wake the job;
 * the job then decides, from the loop, what comes next.
 */
#pragma once

#include "core/base/capture.h"
#include "core/router/client.h"
#include "core/router/peer.h"

/* Deadlines count ticks, so that time spent suspended or asleep does not count against a host. */
#define TICK_MS 200
#define TICKS(seconds) ((int64_t)(seconds) * (1000 / TICK_MS))

enum run_state {
    RUN_CONNECTING,
    RUN_NEEDS_GATE,
    RUN_READY, /* its link is up */
    RUN_ASKED, /* for an offer */
    RUN_OFFERED,
    /* From here on, something may have run. */
    RUN_RUNNING,
    RUN_REATTACHING, /* its link was lost */
    RUN_REBOOTING,
    RUN_RESUMING, /* asked for an offer of the steps after a reboot */
    RUN_DONE,
};

struct stream {
    struct capture capture;
    uint64_t position;         /* of the gate's next byte; behind the capture while it replays */
    bool interrupted;          /* a streaming client missed some of it */
    struct sha256_ctx *digest; /* of all its bytes; NULL while all are kept, and in a job of one host */
};

struct step_result {
    bool ended;
    struct step_end end;
    struct stream *streams; /* NULL until there is output; then stdout, and each stage's stderr */
};

/* The steps that one gate was told to run: a run has another leg after each reboot. */
struct leg {
    struct attach address;
    char boot_id[TOKEN_SIZE + 8];
};

struct run {
    struct channel channel; /* first, so that a channel leads to its run */
    struct job *job;
    char *name;
    enum run_state state;
    struct run *same_as; /* another name of its endpoint, whose result it shares */
    int64_t ticks_left;
    unsigned reconnections;
    struct offer offer;

    struct leg *legs;
    size_t leg_count;
    size_t leg;
    char next_token[TOKEN_SIZE]; /* while resuming */
    struct step_result *steps;   /* those that have begun */
    size_t step_count;
    size_t uncredited; /* paced output that the gate has had no credit for */

    enum outcome outcome;
    char *message;

    struct asking *asking;
    struct upload *upload;
    struct agent_relay *agent;
    struct installing *installing;
};

enum job_phase {
    JOB_CONNECTING,
    JOB_OFFERING,
    JOB_WAITING, /* for the operator's key */
    JOB_RUNNING,
    JOB_DONE,
};

/* What replies need of a step, which outlives the request. */
struct step_shape {
    char *label;
    size_t stages;
    bool reboots;
};

struct job {
    TAILQ_ENTRY(job) next;
    struct router *router;
    char *id;
    struct asker asker;
    struct client *owner;    /* NULL once it has hung up */
    struct request *request; /* NULL once the job has ended, after a restart, and if it only opens links */
    bool per_host;
    bool per_step;
    unsigned time_limit;
    struct step_shape *shapes;
    size_t step_count;
    char *summary;
    char *hosts; /* folded */
    struct strlist notes;
    char fingerprint[SHA256_HEX_SIZE]; /* of its steps */

    enum job_phase phase;
    struct run *runs;
    size_t run_count;
    size_t in_state[RUN_DONE + 1];
    struct event *wake;
    struct event *tick;

    char token[TOKEN_SIZE];
    struct buf order;
    struct prompt *prompt;
    struct approval *approval; /* NULL under a grant */
    bool install_offered;
    bool granted;
    unsigned revocations; /* the router's, when the key was pressed */
    struct run *trial;    /* the host of the key c */
    size_t batches_since_key;
    size_t failures;      /* since the last key */
    bool halted;          /* nothing more may start */
    bool prompt_told_end; /* its prompt left a line on the console that says why nothing runs */
    bool has_started;
    bool cancelled;
    struct passwords *passwords;
    struct source_file *source;

    LIST_HEAD(, waiter) waiters;
    struct waiter *streamer;
    size_t stream_limit;
    size_t kept_output;
    unsigned drafts; /* replies on their way, which point into it */
    bool paced;
    bool journaled;
    bool delivered; /* a client has had the final result */
    bool released;  /* and the hosts have been told so */
    int64_t ended_ms;
};

/* Gives it runs, in RUN_CONNECTING, and takes over the names. The caller sets the rest. */
struct job *job_new(struct router *router, const char *id, struct strlist *names);
/* Takes over the request and `source_fd`. */
void job_set_request(struct job *job, struct request *request, int source_fd);
/* Frees what only an unfinished job needs, and wipes its passwords and secret. */
void job_drop_request(struct job *job);
void job_free(struct job *job);

void job_wake(struct job *job);

/* Runs that have started and not ended. */
size_t job_active_runs(const struct job *job);
const char *job_phase_name(const struct job *job);

struct tally {
    size_t done;
    size_t failed; /* these include the next two */
    size_t skipped;
    size_t lost;
    size_t started;
};
struct tally job_tally(const struct job *job);

#define FOR_EACH_RUN(each, job)                                                                              \
    for (struct run * (each) = (job)->runs; (each) < (job)->runs + (job)->run_count; (each)++)
