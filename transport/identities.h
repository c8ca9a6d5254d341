/* The keys and certificates that ssh_config names for one login, and the agent's that go with them. */
#pragma once

#include "transport/keys.h"
#include "transport/settings.h"

struct blobs {
    struct buf *items; /* public keys or certificates, as the protocol encodes them */
    size_t count;
};

struct identities {
    struct blobs publics;
    struct blobs certificates;
    struct key_list certified; /* private keys that carry a certificate */
    struct key_list plain;
    char *locked_file; /* the first key that needs a passphrase, or NULL */
    bool only;         /* IdentitiesOnly */
};

/* Reads files, so it blocks. It never asks for a passphrase. */
void identities_load(struct identities *identities, const struct settings *settings);
void identities_free(struct identities *identities);

/* These take and give messages of the agent protocol, without their length, and do no I/O. */

/* Turns the agent's list of keys into the list to try, in ssh's order. Returns the length of that list. */
size_t identities_choose(const struct identities *identities, const struct buf *listing, struct buf *out);
/* Whether ssh would also try a key whose type libssh lacks. */
bool identities_need_openssh(const struct identities *identities, const struct buf *listing);
/* Whether the agent holds this key too. */
bool identities_is_listed(const struct buf *listing, ssh_key key);
/* Copies a request. One to sign with a certificate that the agent lacks is redirected to that one's key. */
void identities_redirect(const struct buf *listing, const struct buf *request, struct buf *out);
