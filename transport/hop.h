/* The inside of a route, for the files of this folder alone. It does not change once route_find is done. */
#pragma once

#include "core/base/encode.h"
#include "hostsdb/hostname.h"
#include "transport/address.h"
#include "transport/route.h"
#include "transport/settings.h"

/* One SSH server: the host itself, or a jump host on the way to it. */
struct hop {
    struct host_name name;    /* as ssh gets it */
    char *address;            /* from hosts.json, or NULL */
    struct settings settings; /* with paths expanded */
    char *proxy_command;      /* expanded; NULL if there is none, or if `via` is set */
    struct hop *via;          /* the jump host before this one, or NULL */
};

struct route {
    unsigned references; /* counted on the loop only */
    bool local;
    bool use_openssh;
    struct hop *host;
    struct addresses addresses; /* empty behind a proxy */
    char *endpoint;
    char link_key[SHA256_HEX_SIZE];
};

struct route *route_hold(struct route *route);
/* Appends the users, names, ports and ProxyCommand that lead to this hop. */
void hop_describe(const struct hop *hop, struct buf *out);
/* Appends what decides, at each hop, which host keys and algorithms count, and how the login goes. */
void hop_describe_terms(const struct hop *hop, struct buf *out);
/* The one that this machine connects to. */
const struct hop *hop_first(const struct hop *hop);
bool hop_is_proxied(const struct hop *hop);
