/* A finished job's result, printed in full for a person or a script. */
#pragma once

#include "core/client/connection.h"
#include "core/client/outlet.h"

/* Both fetch what the folded reply left out, and return false if some of that could not be had. */
bool print_folded(struct connection *connection, json_object *reply, struct outlet *out);
bool print_bare_output(struct connection *connection, json_object *reply, struct outlet *out,
                       struct outlet *err, uint64_t already_shown);

/* These say on standard error what the exit status and a command's own output leave unsaid, if anything. */
void print_gap(uint64_t length);
void print_notes(json_object *reply);
void print_step_remarks(json_object *reply);
void print_cause(json_object *reply);
void print_next_step(json_object *reply);
void print_wait_command(const char *job);
