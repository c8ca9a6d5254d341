/* What `ssh -G` says about one host. Nothing here does I/O. */
#pragma once

#include "core/base/buf.h"
#include "core/base/problem.h"
#include "core/base/strlist.h"

#include <stdint.h>

#define SSH_PORT 22
#define SETTINGS_LIMIT (256 * KIB)

struct settings {
    char *hostname; /* these two are never NULL; other strings may be */
    char *user;
    int port;
    int family;          /* AF_UNSPEC, AF_INET or AF_INET6 */
    int connect_timeout; /* seconds, or 0 */
    int least_rsa_bits;
    uint64_t rekey_bytes; /* these two are 0 for the default */
    uint32_t rekey_seconds;
    char *proxy_jump;
    char *proxy_command;

    char *host_key_alias;
    char *revoked_host_keys;
    struct strlist known_hosts_files;

    char *identity_agent;
    char *forward_agent; /* only if ForwardAgent names a socket */
    bool identities_only;
    struct strlist identity_files;
    struct strlist certificate_files;

    char *ciphers;
    char *macs;
    char *key_exchanges;
    char *host_key_algorithms;
    char *public_key_algorithms;

    bool needs_openssh;  /* it asks for something that only OpenSSH's client does */
    bool has_gssapi_kex; /* this ssh has the patch that can replace host keys with Kerberos */
};

/* The caller frees `settings` whatever the result. */
bool settings_parse(const char *text, size_t length, struct settings *settings, struct problem *problem);
void settings_free(struct settings *settings);

/* The socket that a value of IdentityAgent or ForwardAgent means, or NULL. Accepts NULL for the default. */
const char *agent_socket(const char *setting);

/* What ssh's % tokens stand for, beyond the settings. */
struct tokens {
    const struct settings *settings;
    const char *alias;
    const char *local_user;
    const char *home;
};

/* A new string, or NULL if a token is unknown. A path also has ~/ and ${NAME} replaced, but not ~user. */
char *expand_command(const char *text, const struct tokens *tokens);
char *expand_path(const char *text, const struct tokens *tokens);

/* Appends, to a list with commas, the names in `names` that `wanted` accepts and that it lacks so far. */
void add_algorithms(struct buf *list, const char *names, bool (*wanted)(const char *name, const void *arg),
                    const void *arg);
