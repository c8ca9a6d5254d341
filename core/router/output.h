/* What a run's steps printed and how they ended, kept within the router's limits. */
#pragma once

#include "core/router/job.h"

/* An OUTPUT, GAP or STEP_END frame. */
bool output_take(struct run *run, const struct frame *frame, struct problem *problem);
/* The gate is about to replay; what is already here will be skipped. */
void output_rewind(struct run *run);
/* Lets a paced gate send more, if the streaming client has room or is gone. */
void output_give_credit(struct run *run);
/* Records a step that could not start as one that failed. */
void output_fail_step(struct run *run, size_t step, const char *message);
void output_free(struct run *run);

size_t output_ended_steps(const struct run *run);
/* Stream 0 is stdout. Never NULL: one without output is empty. */
const struct stream *output_stream(const struct run *run, size_t step, size_t stream);
/* Orders by all the bytes that arrived, also those that were not kept. */
int output_compare(const struct stream *one, const struct stream *other);
/* Cuts all the job's streams to the same limit, so that equal output stays equal. */
void output_even_out(struct job *job);
