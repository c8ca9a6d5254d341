/* A local file as the content of a write step. The client opens it, so it can send only what it can read. */
#pragma once

#include "core/base/json.h"

struct source_file;

/*
 * Opens the file that a write step of the request names in "source", if one does; else *file stays NULL.
 * The request must outlive it.
 */
bool source_open(json_object *request, struct source_file **file, struct problem *problem);
/* Hashes a little more. When it sets *done, the step has the file's name, size and digest. */
bool source_hash_some(struct source_file *file, bool *done, struct problem *problem);
/* These two accept NULL, which has the descriptor -1. */
int source_descriptor(const struct source_file *file);
void source_close(struct source_file *file);
