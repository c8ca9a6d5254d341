/* Puts a job's offers before the operator, and acts on the key. */
#pragma once

#include "core/router/job.h"

void ask_operator(struct job *job);
/* Takes back the job's prompt, for a request or an install, if it has one. */
void ask_withdraw(struct job *job, const char *why);
