/* A link: the input and output of one command, here or on a host, behind libssh or OpenSSH's client. */
#pragma once

#include "transport/route.h"

#include <event2/buffer.h>

struct link;

struct link_end {
    /* OK: the command started, and has ended or been cut off. HOST_KEY or UNREACHABLE: it never started. */
    enum outcome outcome;
    int exit_code;       /* -1 if it is not known */
    const char *message; /* the cause and next step; with OK, the end of the command's stderr. Any bytes. */
};

/* All are called from the loop, never from within a link_* call or libssh, and each may free the link. */
struct link_handler {
    void (*on_open)(void *arg);    /* optional: the connect deadline no longer applies; set your own */
    void (*on_input)(void *arg);   /* more is in link_input: up to about 1 MiB a turn */
    void (*on_drained)(void *arg); /* optional: link_output has emptied */
    void (*on_end)(void *arg, const struct link_end *end); /* the last call, after all input */
};

/* Has the host's login shell run `command`; on a local route, /bin/sh. Connecting has a deadline. */
struct link *link_open(struct transport *transport, struct route *route, const char *command,
                       const struct link_handler *handler, void *arg);
/* Runs a program on this machine, by its path argv[0], in a session of its own, behind a socket pair. */
struct link *link_spawn(struct transport *transport, char *const *argv, const struct link_handler *handler,
                        void *arg);

struct evbuffer *link_input(struct link *link);
/* What is added here is sent by the next link_flush, which may be called before the link is open. */
struct evbuffer *link_output(struct link *link);
void link_flush(struct link *link);
/* Flushes, then closes the command's input. */
void link_finish_output(struct link *link);
/* Closes it at once, with no further calls. The command sees the end of its input, and is not killed. */
void link_free(struct link *link);
