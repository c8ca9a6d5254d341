/* Changing a host's eligibility in the text of its hosts.json. */
#pragma once

#include "core/base/buf.h"
#include "core/base/problem.h"

/* Fills `edited` with the text, changed in one place at most. Fails if the text is not a valid hosts.json. */
bool policy_edit(const struct buf *text, bool eligible, struct buf *edited, struct problem *problem);
