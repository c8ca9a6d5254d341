/* How a request ended on one host. */
#pragma once

#include <stddef.h>

enum outcome {
    OUTCOME_OK, /* it ran: see the exit codes */
    OUTCOME_DENIED,
    OUTCOME_TIMEOUT,
    OUTCOME_INVALID,
    OUTCOME_REFUSED,
    OUTCOME_HOST_KEY,
    OUTCOME_UNREACHABLE,
    OUTCOME_NOT_STARTED,
    OUTCOME_SKIPPED,
    OUTCOME_KILLED,
    OUTCOME_LOST,
};

/* "ok", "denied", "timeout", or the cause. */
const char *outcome_name(enum outcome outcome);
bool outcome_parse(const char *name, enum outcome *outcome);
/* A reply's `status`, and its `cause`, which is NULL unless the status is "error". */
const char *outcome_status(enum outcome outcome);
const char *outcome_cause(enum outcome outcome);

struct stage_end {
    int exit_code; /* 128 + signal after a signal */
    int signal;    /* 0: it exited */
};

/* A pipeline's status: that of its last failing stage. SIGPIPE before the last stage is no failure. */
int pipeline_exit_code(const struct stage_end *stages, size_t count);
