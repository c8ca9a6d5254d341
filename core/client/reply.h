/* Reading the router's replies. */
#pragma once

#include "core/base/json.h"
#include "core/request/outcome.h"

#define EXIT_END_UNKNOWN 123
#define EXIT_KILLED 124
#define EXIT_NOTHING_RAN 125

#define CONSOLE_SILENT "the console does not answer; ask the operator whether it is suspended"

/* Hosts, by how the job stands on them. */
struct tally {
    size_t total;
    size_t pending;
    size_t outcomes[OUTCOME_LOST + 1];
    size_t exited_badly; /* among those that are OUTCOME_OK */
    int exit_code;       /* of the last of these */
};

/* "" for a member that is absent. */
const char *field_text(json_object *object, const char *key) NEVER_NULL;
bool field_is(json_object *object, const char *key, const char *text);
/* Appends a base64 member's bytes. */
void field_decode(struct buf *out, json_object *object, const char *key);
/* An item of an array that is a member, or NULL past its end. */
json_object *field_item(json_object *object, const char *key, size_t index);

/* Whether it is the reply to that request, or the router's refusal of a line whose id it did not read. */
bool reply_answers(json_object *message, const char *id);

/* For a host's result or a group that is not pending. What cannot be read counts as lost. */
enum outcome result_outcome(json_object *result);

/* For a plain reply or a folded one. */
struct tally reply_tally(json_object *reply);
size_t tally_succeeded(const struct tally *tally);
bool tally_nothing_ran(const struct tally *tally);
int tally_exit_status(const struct tally *tally);
