/* What all of a gate's jobs share. */
#pragma once

#include "core/gate/children.h"
#include "core/gate/decide.h"

#include <limits.h>

struct runtime {
    struct event_base *base;
    struct rules rules;
    char user[NAME_SIZE];
    char config[PATH_MAX];      /* the real path of --config, or empty */
    struct strlist environment; /* that every command starts with */
    struct children *children;
    struct askpass *askpass;
    struct journal *journal;
    struct spool *spool;

    size_t kept_bytes;     /* of output, over all jobs */
    size_t open_questions; /* while sudo asks, other calls of it wait for its lock */
    bool is_sudoer;        /* known to have some rule in sudoers */
    bool pkexec_starting;  /* polkit takes one agent, and one question at a time, for the whole gate */
};

/* Fills in `user` and `environment`, without NSS, which a static program cannot use. */
void runtime_learn_account(struct runtime *runtime);
