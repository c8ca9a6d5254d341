/* hosts.json as a JSON tree: what the readers of its hosts and of its policy share. */
#pragma once

#include "core/base/json.h"

#include <sys/stat.h>

#define DOCUMENT_NAME "hosts.json"
#define DOCUMENT_LIMIT (4 * MIB)

/* Keys that sudo-proxy wrote, which mean nothing here. */
#define IGNORED_KEYS "last_connected", "uid", "version", "confirm_unprivileged"

/*
 * Reads a file that only `owner` and root can write. One that is absent and not `required` reads as {}.
 * `status` describes what was read, and is all zero for an absent file.
 */
bool document_read(const char *path, bool required, uid_t owner, struct buf *text, struct stat *status,
                   struct problem *problem);

/* Allows a BOM, comments and trailing commas, but no repeated key. The problem starts with the line. */
json_object *document_parse(const char *text, size_t length, struct problem *problem);
