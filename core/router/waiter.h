/* A client's wait for one job: its events, and then its one reply. */
#pragma once

#include "core/router/job.h"

struct waiter;

/* Answers at once if the job is over. With `streams`, the job's one host passes its output through. */
void waiter_add(struct client *client, struct job *job, const struct request_fields *request, bool streams);
void waiters_answer(struct job *job);
void waiters_report_progress(struct job *job);
void waiters_client_drained(struct client *client);
void waiters_client_gone(struct client *client);

void send_output_event(struct client *client, const char *id, bool is_stderr, const char *data,
                       size_t length);
bool waiter_has_room(const struct waiter *streamer);
/* False if the client is too far behind, which only a gate that is not paced can cause. */
bool waiter_stream(struct waiter *streamer, bool is_stderr, const char *data, size_t length);
