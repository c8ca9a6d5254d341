/* The commands that may take a secret without a warning: one program and argument shape a line. */
#pragma once

#include "core/base/buf.h"
#include "core/base/problem.h"
#include "core/base/strlist.h"

#define ALLOWLIST_PATH "/etc/fleetgate/allowlist"
#define ALLOWLIST_LIMIT MIB

struct allowlist;

/* Touches no file. NULL with a problem that names the line. */
struct allowlist *allowlist_parse(const char *text, size_t length, struct problem *problem);
/* This machine's list, with each program's real path. It is empty if the file is absent. */
struct allowlist *allowlist_load(struct problem *problem);
void allowlist_free(struct allowlist *list);

/* `program` is a real path, and stands in for argv's first word. */
bool allowlist_matches(const struct allowlist *list, const char *program, const struct strlist *argv);

/* Appends the line, without its end, for a command in which words such as <name> are placeholders. */
void allowlist_format(struct buf *out, const char *program, const struct strlist *argv);
