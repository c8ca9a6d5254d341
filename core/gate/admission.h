/* The only way from a frame to a started job: offers, answers and grants, each judged by decide(). */
#pragma once

#include "core/gate/jobs.h"

struct admission;

/* Offers and grants belong to this link. Free the admission when it ends. */
struct admission *admission_new(struct runtime *runtime, struct jobs *jobs, struct peer *link,
                                const char *policy_problem);
void admission_free(struct admission *admission);

/* REQUEST, REQUEST_GRANTED or REVOKE; or SECRET, ANSWER, CANCEL or RELEASE of an offer. Ignores the rest. */
void admission_frame(struct admission *admission, const struct frame *frame);
bool admission_has_offers(const struct admission *admission);
