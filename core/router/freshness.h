/* One approval, one run (C3): a request's time must be near, and its id new. */
#pragma once

#include "core/request/request.h"

#define REPEATED_ID                                                                                          \
    "this \"id\" was already used, and a duplicate never runs; send a new id, or `wait` for the old one"

struct freshness;

/* Past `most_ids` in two minutes, requests are refused, since no id may be forgotten that soon. */
struct freshness *freshness_new(time_t router_start, size_t most_ids);
/* Remembers the id if it passes. */
bool freshness_check(struct freshness *freshness, const struct request_fields *request, time_t now,
                     struct problem *problem);
void freshness_free(struct freshness *freshness);
