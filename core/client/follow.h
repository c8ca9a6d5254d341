/* Sends one request from the command line, and follows its job to the end. */
#pragma once

#include "core/base/command.h"
#include "core/base/json.h"

enum showing {
    SHOW_OUTPUT, /* one host's output as it comes; for several, a report */
    SHOW_REPORT,
};

/* Takes over the request. The command must have the option --json. Returns the exit status. */
int follow_request(const struct invocation *invocation, json_object *request, enum showing showing);
