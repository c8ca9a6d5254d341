/*
 * Relays sudo passwords (C5). One typed password serves a job's hosts one at a time, and is wiped at the
 * first rejection, so that a typo reaches one host only.
 */
#pragma once

#include "core/router/job.h"

/* A QUESTION or AUTHENTICATED frame. */
bool password_take(struct run *run, const struct frame *frame, struct problem *problem);
/* Answers the next question, or asks the operator. */
void password_advance(struct job *job);
void password_tick(struct job *job);
/* Whether the host waits for the router's reply to a question. */
bool password_is_awaited(const struct run *run);
bool password_is_prompting(const struct job *job);
/* Puts in why the operator gave no password, if that is why the step did not start. */
void password_explain(struct run *run, struct result *result);
/* Takes back the prompt, if there is one, and gives its hosts no password. */
void password_withdraw(struct job *job, const char *why);

void password_forget_run(struct run *run);
void password_forget_job(struct job *job);
