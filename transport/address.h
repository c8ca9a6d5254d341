/* Addresses, and whether a name or an address means this machine (C9). */
#pragma once

#include "core/base/buf.h"

#include <netinet/in.h>

#define ADDRESSES_LIMIT 32

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct addresses {
    union address *items;
    size_t count;
};

/* Returns getaddrinfo's result. It blocks unless `flags` has AI_NUMERICHOST. The caller frees `items`. */
int addresses_resolve(const char *host, int port, int family, int flags, struct addresses *addresses);
/* Whether one of them is a loopback, unspecified or own-interface address. */
bool addresses_include_this_machine(const struct addresses *addresses);
/* Appends the least of them, which does not depend on the order that a name server chose. */
void addresses_describe(const struct addresses *addresses, struct buf *out);

/* Whether it is `localhost` or under it, the kernel's name for this machine, or one of its addresses. */
bool name_is_this_machine(const char *host);
/* Whether it is this machine's short name under some domain. */
bool name_may_be_full_name(const char *host);
/* Whether it is this machine's full name, as the resolver has it. Blocks. */
bool name_is_full_name(const char *host);
