/* An approved job, carried out step by step. It goes on whatever happens to its link. */
#pragma once

#include "core/base/secret.h"
#include "core/gate/report.h"

/* What was offered and has now been approved. The execution takes over all three. */
struct approved {
    struct order order;
    struct offer offer;
    struct secret *secret;
};
void approved_free(struct approved *approved);

struct execution;

/* `finished` comes on a later turn of the loop, once the result is reported. It may free the execution. */
struct execution *execution_start(struct runtime *runtime, struct approved approved, struct report *report,
                                  void (*finished)(void *arg), void *arg);
void execution_free(struct execution *execution);

/* CANCEL, PASSWORD, NO_PASSWORD, DATA, DATA_FAILED, CREDIT or AGENT_*. */
void execution_frame(struct execution *execution, const struct frame *frame);
/* The report may have room again. */
void execution_resume(struct execution *execution);
/* To be called after report_detach() or report_release(), while the link still exists. */
void execution_detached(struct execution *execution);
/* To be called after report_attach(). */
void execution_attached(struct execution *execution);
