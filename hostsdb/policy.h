/* The `policy` of hosts.json, which each gate reads once from its own host (C4). */
#pragma once

#include "core/base/json.h"

#define SYSTEM_POLICY_PATH "/etc/fleetgate/hosts.json"

struct policy {
    bool unattended_eligible;
    bool no_shell;
    bool use_pkexec;
};

/* From SYSTEM_POLICY_PATH if it exists, else from `path` as in hostsdb_load. On failure nothing may run. */
bool policy_load(const char *path, struct policy *policy, struct problem *problem);

/* From a tree that document_parse made. Also refuses policy that stands anywhere else in it. */
bool policy_from_document(json_object *document, struct policy *policy, struct problem *problem);
