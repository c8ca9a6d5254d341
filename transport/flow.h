/* What a link shares with its carrier, a process or an SSH channel. Carriers call no handler. */
#pragma once

#include "core/base/buf.h"

#include <event2/buffer.h>
#include <event2/event.h>

/* The most that a carrier moves each way at once. All else on the loop waits this long for each busy link. */
#define FLOW_TURN_BYTES (128 * KIB)
#define FLOW_EXIT_WAIT_MS 2000 /* how long the exit code may lag behind the end of the output */

struct flow {
    struct evbuffer *input;
    struct evbuffer *output;
    bool finishing; /* close the command's input once `output` is empty */

    bool opened;
    bool received;
    bool drained;
    bool ended;
    int exit_code;
    struct buf errors; /* the end of the command's stderr; before `opened`, why it did not start */
    struct event *news;
};

/* Sets one of the flow's flags, and has the link look at it once the current callback has returned. */
void flow_report(struct flow *flow, bool *flag);

/* Appends to a buffer of error output, of which only the end is kept. */
void keep_last_errors(struct buf *errors, const char *data, size_t length);
