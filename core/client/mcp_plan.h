/* From a tool's arguments to a request for the router. Pure, apart from the request's random id. */
#pragma once

#include "core/base/json.h"

#define LONGEST_WAIT_MS 48000  /* leaves time to answer within 50 s */
#define READ_WINDOW (16 * MIB) /* what the router keeps of one stream */

/* What the reply becomes. */
enum shape {
    SHAPE_JOB,
    SHAPE_FILE,
    SHAPE_PAGE,
    SHAPE_STATUS,
    SHAPE_MESSAGE,
    SHAPE_INITIALIZE,
    SHAPE_RESOURCE,
};

struct plan {
    enum shape shape;
    json_object *arguments;
    json_object *request; /* NULL: the list of hosts is all that is needed */
    bool needs_host_list; /* which is then asked for first */
    int64_t wait_ms;
};

/* `tool` is from the catalog. Converts and keeps `arguments`. Free the plan whatever the result. */
bool plan_tool_call(json_object *tool, json_object *arguments, struct plan *plan, struct problem *problem);
void plan_free(struct plan *plan);
