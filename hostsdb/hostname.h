/* The name of one host: [user@]host[:port]. */
#pragma once

#include "core/base/problem.h"

struct host_name {
    char user[65];  /* empty if none is given */
    char host[256]; /* as spelled, without IPv6 brackets */
    int port;       /* 0 if none is given */
};

/* Admits only what is safe to hand to ssh and a ProxyCommand. */
bool host_name_parse(const char *text, struct host_name *name, struct problem *problem);

/* A new string that is equal for names that differ only in the host's letter case, last dot or brackets. */
char *host_name_key(const struct host_name *name) NEVER_NULL;
/* The same for a name that is not parsed yet. One that is not valid is its own key. */
char *host_text_key(const char *text) NEVER_NULL;
/* The same for its host alone, without user and port. */
char *host_name_bare_key(const struct host_name *name) NEVER_NULL;

/* Whether the text may name a user or a group: letters, digits and ._-, not starting with -. */
bool is_name_word(const char *text);
