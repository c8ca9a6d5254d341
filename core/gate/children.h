/* Starting processes from a clean slate, and reaping them. The gate is the parent of every one. */
#pragma once

#include "core/gate/procfs.h"
#include "core/request/outcome.h"

#include <event2/event.h>

#define CHILD_FDS 4

struct child_end {
    struct stage_end status;
    struct process_facts last; /* its zombie's, if it was `inspected` and did not succeed */
    bool changed_group;        /* and then: its real group was no longer the gate's */
};

struct child_spec {
    const char *path;
    char *const *argv;
    char *const *environment;
    const char *cwd;    /* NULL: "/" */
    int fds[CHILD_FDS]; /* its descriptors 0 to 3, each above 3 here. 0 gives /dev/null, or no descriptor 3 */
    bool no_new_privs;
    bool own_session;     /* otherwise only its own group, which keeps sudo's ticket */
    const char *terminal; /* with own_session: its controlling terminal, and its input; or NULL */
    bool inspected;
    void (*ended)(void *arg, const struct child_end *end); /* may be NULL */
    void *arg;
};

struct spawn_failure {
    int error;
    bool at_cwd;
};

struct children;

/*
 * Takes over this process's signals, which stay blocked. `told_to_stop` is called on SIGTERM, SIGHUP and
 * SIGINT. Descriptors 0 to 2 must be /dev/null, and 3 must be in use.
 */
struct children *children_new(struct event_base *base, void (*told_to_stop)(void *arg), void *arg);
void children_free(struct children *children);

/* Returns its pid, which is also its group, once it has passed exec; or 0 with a failure. */
pid_t child_spawn(struct children *children, const struct child_spec *spec, struct spawn_failure *failure);
/* Its `ended` will not be called. */
void child_forget(struct children *children, pid_t pid);
