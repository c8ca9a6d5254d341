/* A libssh session on a socket of ours, set up so that libssh reads no file, and never waits for the host. */
#pragma once

#include "transport/known_hosts.h"

struct session {
    ssh_session ssh;
    int fd;      /* to watch. libssh has a copy, which it may close at any time */
    int lent_fd; /* that copy */
    struct ssh_counter_struct traffic;
};

/* Takes over `fd`. NULL if libssh cannot follow these settings, as when it has none of their ciphers. */
struct session *session_new(int fd, const struct settings *settings, const struct known_host *known);
/* libssh's calls do not always say so themselves. */
bool session_is_dead(const struct session *session);
/* Frees its channels too. Accepts NULL. */
void session_free(struct session *session);
