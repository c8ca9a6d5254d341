/* Proof that the operator pressed a key for one prompt. Only the console's key handler makes one. */
#pragma once

#include "core/wire/messages.h"

struct approval;

enum approval_key {
    APPROVED_ALL = 'y',
    APPROVED_WITH_GRANT = 'a',
    APPROVED_ONE = 'c',
};

enum approval_key approval_key(const struct approval *approval);

/* Whether the key asked for a grant, and this offer can hold one (C4). */
bool approval_grants(const struct approval *approval, const struct offer *offer);

/*
 * Writes the answer to one host's offer, behind the typed secret if there is one. It grants only if both
 * approval_grants and `may_grant` say so. False if nothing was written.
 */
bool approval_answer(const struct approval *approval, const struct offer *offer, bool may_grant, uint32_t job,
                     struct evbuffer *output);

/* Wipes the secret. Accepts NULL. */
void approval_free(struct approval *approval);
