/*
 * What known_hosts says about one host, read as OpenSSH reads it (C11). libssh's reader skips revocations and
 * negations, and `ssh-keygen -F` costs more than a handshake; the unit tests compare this one with it.
 */
#pragma once

#include "transport/keys.h"
#include "transport/settings.h"

#include <libssh/libssh.h>

struct known_host {
    char *name; /* as known_hosts spells it */
    struct key_list trusted;
    struct key_list revoked;
    bool openssh_may_accept; /* it has a certificate authority, or a key of a type that libssh lacks */
    bool needs_openssh;      /* something is revoked in a form that only OpenSSH reads */
};

/* Adds what one file's text says about `name`, which is in lower case. Does no I/O. */
void known_host_scan(struct known_host *known, const char *name, const char *text, size_t length);
/* Reads the files afresh, which blocks. The caller frees `known` whatever the result. */
bool known_host_load(struct known_host *known, const struct settings *settings, struct problem *problem);
void known_host_free(struct known_host *known);

bool known_host_revokes(const struct known_host *known, ssh_key key);
bool known_host_accepts(const struct known_host *known, ssh_key key, struct problem *problem);
/* Appends the algorithms to offer, out of `allowed`: first those for which a key is on record. */
void known_host_algorithms(const struct known_host *known, const char *allowed, struct buf *list);
