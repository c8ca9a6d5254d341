/* What deploy and doctor both ask a host, read-only: its gate and its policy. */
#pragma once

#include "core/admin/fleet.h"
#include "core/base/json.h"

/* Everything here comes from the host, so it may be false, and must be escaped. */
struct survey {
    struct buf architecture;
    struct buf gate;    /* the path of the gate that would serve; empty if there is none */
    struct buf version; /* what that gate says to --version */
    struct buf cksum;   /* only for a gate in the home */
    bool gate_is_current;
    bool is_root;
    bool has_system_policy;
    json_object *policy; /* in effect, by the word of a current gate; or NULL */
    struct buf policy_problem;
};

/* Appends the script, which leaves the gate's path in $gate. It prints only lines of the form "KEY VALUE". */
void survey_script(struct buf *script, const struct route *route);
void survey_read(struct survey *survey, const char *output);
void survey_free(struct survey *survey);
