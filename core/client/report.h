/* A folded reply in words: the layout that `run` and the MCP server share. */
#pragma once

#include "core/base/json.h"

/* One stream of one step, of which the reply has the start and the end. */
struct excerpt {
    const char *host;
    const char *title; /* such as "stderr of stage 2" */
    bool of_stderr;
    uint64_t offset; /* for paging */
    uint64_t size;
    struct buf head;
    struct buf tail;
};

struct report {
    struct buf text;
    json_object *reply;
    size_t hosts_limit; /* for one list of hosts */
    size_t text_limit;  /* past this, a group may be left unfinished */
    bool only_failed_steps;
    void (*add_excerpt)(struct report *report, const struct excerpt *excerpt);
    void *arg;
};

/* Appends the verdict, such as "FAILED on 3 of 20 hosts", without a newline. */
void report_headline(struct buf *out, json_object *reply);
/* Appends what a cancel achieved, as a sentence to stand before the verdict. */
void report_cancellation(struct buf *out, json_object *reply);
/* Such as "Segmentation fault"; NULL unless a signal gave the step its exit code. */
const char *step_signal_name(json_object *step);
bool step_did_not_start(json_object *step);
/* Appends how it ended for a group, such as "exit 1 in step 2", without a newline. */
void report_ending(struct buf *out, json_object *group);
void report_group(struct report *report, json_object *group);
/* Only calls add_excerpt, for each of the step's streams that is not empty. */
void report_streams(struct report *report, json_object *group, json_object *step);
void report_notes(struct report *report);

/* Appends a progress event or a pending reply in a few words, such as "running, 12 of 20 done". */
void report_progress(struct buf *out, json_object *event);
