/* A job's questions to the operator: one at a time, each with a deadline. */
#pragma once

#include "core/gate/report.h"
#include "core/gate/task_host.h"

struct asking;

struct asking *asking_new(struct runtime *runtime, struct report *report);
/* Accepts NULL. */
void asking_free(struct asking *asking);

/* As task_ask, task_stop_asking and task_authenticated. */
bool asking_ask(struct asking *asking, const struct question *question, reply_handler *handler, void *arg);
void asking_stop(struct asking *asking);
void asking_accepted(struct asking *asking);

/* A PASSWORD frame. */
void asking_reply(struct asking *asking, const struct frame *frame);
/* Answers the open question and every later one with nothing. */
void asking_decline(struct asking *asking);
/* Puts the open question again, on a new link. */
void asking_repeat(struct asking *asking);

bool asking_is_open(const struct asking *asking);
/* Whether something was asked, and no reply has been accepted since. */
bool asking_is_unsettled(const struct asking *asking);
/* How long the operator has taken in all. */
int64_t asking_waited_ms(const struct asking *asking);
