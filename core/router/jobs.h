/* The router's jobs: finding one, and how long an ended one is kept. */
#pragma once

#include "core/router/job.h"

/* The operator may see every job; the --client account only its own. */
bool job_is_visible(const struct job *job, const struct client *client);
/* From memory or else the journal. NULL if it is unknown, expired or not this client's to see. */
struct job *jobs_find(struct client *client, const char *id);
/* Whether the client may start another. */
bool jobs_have_room(const struct client *client, struct problem *problem);

/* Frees ended jobs that are too old or too many. */
void jobs_trim(struct router *router);
/* Frees the oldest job with output that a client has had. False if there is none. */
bool jobs_drop_oldest_output(struct router *router);
