/* The options that several subcommands share, and the request fields that they stand for. */
#pragma once

#include "core/base/command.h"
#include "core/base/json.h"

// clang-format off
#define JSON_OPTION \
    {"json", 0, ARGUMENT_NONE, NULL, "Print the router's reply, as one line of JSON", false}

#define LABEL_OPTIONS \
    {"reason", 0, ARGUMENT_TEXT, "TEXT", "Tell the operator why", false}, \
    {"session", 0, ARGUMENT_TEXT, "NAME", "A name for this session, shown as unverified", false}, \
    {"requester", 0, ARGUMENT_TEXT, "NAME", "Who asks, shown as unverified", false}, \
    {"id", 0, ARGUMENT_TEXT, "ID", "The job's id, for wait and cancel; a new UUID by default", false}, \
    {"time-limit", 0, ARGUMENT_TEXT, "SECONDS", "Kill it after this long; 3600 by default", false}, \
    JSON_OPTION

#define FLEET_OPTIONS \
    {"no-privilege", 0, ARGUMENT_NONE, NULL, "Act as the login user, without sudo", false}, \
    {"run-as", 0, ARGUMENT_USER, "USER", "Act as this user, through sudo; root by default", false}, \
    {"rollout", 0, ARGUMENT_TEXT, "PLAN", "Go in batches, as in first=1,batch=10,max_failures=0", false}

#define INPUT_OPTIONS \
    {"stdin", 0, ARGUMENT_TEXT, "TEXT", "The command's input; it has none by default", false}, \
    {"stdin-file", 0, ARGUMENT_FILE, "FILE", "The same from a file, or from - for input", false}
// clang-format on

/* Each sets the fields for its macro's options. */
bool flags_labels(const struct invocation *invocation, json_object *request, struct problem *problem);
bool flags_fleet(const struct invocation *invocation, json_object *request, struct problem *problem);
bool flags_input(const struct invocation *invocation, json_object *request, struct problem *problem);

/* Reads the file that an option names, or standard input for "-". */
bool flags_read_file(const char *path, struct buf *text, struct problem *problem);
/* Sets `host` for one plain name, and otherwise `hosts`, whose reply has a result for each. */
void flags_hosts(const struct strlist *sets, json_object *request);
/* Parses the JSON array or object in an option's value, and sets it under the option's name. */
bool flags_json(const char *name, const char *text, size_t length, json_object *object,
                struct problem *problem);
