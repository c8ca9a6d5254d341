/* The key exchange, the host key's check (C11) and authentication, through libssh. */
#pragma once

#include "core/request/outcome.h"
#include "transport/hop.h"
#include "transport/session.h"
#include "transport/shared.h"

struct login;

struct login_failure {
    enum outcome outcome;
    bool unanswered;    /* the connection ended before an SSH server spoke */
    bool beyond_libssh; /* OpenSSH's client may succeed */
    struct problem problem;
};

struct login_handler {
    void (*on_progress)(void *arg); /* the host has answered; must not free the login */
    /* One of these two comes last, and must free the login. The callee owns the session. */
    void (*on_success)(void *arg, struct session *session);
    void (*on_failure)(void *arg, const struct login_failure *failure);
};

/* Takes over the session and the contents of `known`. Has no deadline. */
struct login *login_start(struct transport *transport, struct route *route, struct session *session,
                          struct known_host *known, const struct login_handler *handler, void *arg);
bool login_awaits_agent(const struct login *login);
/* Accepts NULL. */
void login_free(struct login *login);
