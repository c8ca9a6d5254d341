/* Streams a write step's source, from the descriptor that the client passed, to each host at its own pace. */
#pragma once

#include "core/router/job.h"

/* Takes over `fd`. */
struct source_file *upload_open(int fd, uint64_t size);
/* Accepts NULL. */
void upload_close(struct source_file *source);
/* Bytes sent, and to send, over all hosts. */
void upload_progress(const struct job *job, uint64_t *sent, uint64_t *to_send);

bool upload_take_credit(struct run *run, const struct frame *frame, struct problem *problem);
void upload_continue(struct run *run);
void upload_stop(struct run *run);
