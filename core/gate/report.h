/* All that the router is told of one started job: on whichever link it has now, or else in the spool. */
#pragma once

#include "core/gate/peer.h"
#include "core/gate/runtime.h"

/* For a job that is asked for on a later link, and of which nothing is kept. */
extern const struct result result_never_started;
extern const struct result result_not_kept;

struct report;

struct report *report_new(struct runtime *runtime, const struct attach *name, struct peer *link,
                          uint32_t number, bool paced);
/* Leaves what is spooled. */
void report_free(struct report *report);

const struct attach *report_name(const struct report *report) NEVER_NULL;
/* NULL while it has none. */
struct peer *report_link(const struct report *report);
uint32_t report_number(const struct report *report);

/* Tells it all again from the start, there. */
void report_attach(struct report *report, struct peer *link, uint32_t number);
void report_detach(struct report *report);
/* Detaches, and keeps nothing from now on. */
void report_release(struct report *report);
bool report_is_released(const struct report *report);

void report_output(struct report *report, size_t step, unsigned stream, const char *data, size_t length);
void report_step_end(struct report *report, size_t step, const struct step_end *end);
void report_result(struct report *report, const struct result *result);

/* Whether more output is welcome. */
bool report_has_room(const struct report *report);
void report_add_credit(struct report *report, uint64_t bytes);

/* How long ago the result was given; -1 before that. */
int64_t report_age_ms(const struct report *report);
/* Moves a finished report from memory to the spool. True if it is there now. */
bool report_spool(struct report *report);
/* Spools it as it will stand once `step` has begun a reboot, which may leave no time for that later. */
void report_foresee_reboot(struct report *report, size_t step);
/* Takes that back. */
void report_unspool(struct report *report);
