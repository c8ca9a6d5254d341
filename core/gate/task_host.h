/* What commands, but not step drivers, may ask of a task. */
#pragma once

#include "core/gate/runtime.h"
#include "core/gate/task.h"

struct runtime *task_runtime(const struct task *task) NEVER_NULL;

/* Takes over the reply, which is NULL if there will be none. */
typedef void reply_handler(void *arg, struct secret *reply);

/* Puts a question to the operator. False if this job may not ask any more. */
bool task_ask(struct task *task, const struct question *question, reply_handler *handler, void *arg);
/* The handler will not be called. */
void task_stop_asking(struct task *task);
/* The replies so far were accepted. */
void task_authenticated(struct task *task);

/* The job's forwarded SSH agent, or NULL. */
struct forwarding *task_forwarding(const struct task *task);
