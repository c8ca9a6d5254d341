#include "transport/address.h"

#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* So that ::ffff:a.b.c.d is not another address than a.b.c.d. */
static union address unmapped(union address address)
{
    if (address.any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
        return address;
    union address plain = {.v4 = {.sin_family = AF_INET, .sin_port = address.v6.sin6_port}};
    plain.v4.sin_addr.s_addr = address.v6.sin6_addr.s6_addr32[3];
    return plain;
}

int addresses_resolve(const char *host, int port, int family, int flags, struct addresses *addresses)
{
    char service[16];
    snprintf(service, sizeof(service), "%d", port);
    struct addrinfo hints = {.ai_family = family, .ai_socktype = SOCK_STREAM, .ai_flags = flags};
    struct addrinfo *found = NULL;
    *addresses = (struct addresses){};
    int error = getaddrinfo(host, service, &hints, &found);
    if (error != 0)
        return error;
    for (struct addrinfo *each = found; each && addresses->count < ADDRESSES_LIMIT; each = each->ai_next) {
        union address address = {};
        memcpy(&address, each->ai_addr, MIN(each->ai_addrlen, sizeof(address)));
        addresses->items = xreallocarray(addresses->items, addresses->count + 1, sizeof(address));
        addresses->items[addresses->count++] = unmapped(address);
    }
    freeaddrinfo(found);
    return 0;
}

static int compare(const union address *one, const union address *other)
{
    if (one->any.sa_family != other->any.sa_family)
        return one->any.sa_family - other->any.sa_family;
    if (one->any.sa_family == AF_INET)
        return memcmp(&one->v4.sin_addr, &other->v4.sin_addr, sizeof(one->v4.sin_addr));
    return memcmp(&one->v6.sin6_addr, &other->v6.sin6_addr, sizeof(one->v6.sin6_addr));
}

static bool is_own(const union address *address, const struct ifaddrs *interfaces)
{
    for (; interfaces; interfaces = interfaces->ifa_next) {
        if (interfaces->ifa_addr && compare(address, (const union address *)interfaces->ifa_addr) == 0)
            return true;
    }
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr) ||
               IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
    uint32_t number = ntohl(address->v4.sin_addr.s_addr);
    return number == INADDR_ANY || number >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool addresses_include_this_machine(const struct addresses *addresses)
{
    struct ifaddrs *interfaces = NULL;
    if (addresses->count == 0 || getifaddrs(&interfaces) != 0)
        interfaces = NULL;
    bool found = false;
    for (size_t i = 0; i < addresses->count && !found; i++)
        found = is_own(&addresses->items[i], interfaces);
    freeifaddrs(interfaces);
    return found;
}

void addresses_describe(const struct addresses *addresses, struct buf *out)
{
    const union address *least = &addresses->items[0];
    for (size_t i = 1; i < addresses->count; i++) {
        if (compare(&addresses->items[i], least) < 0)
            least = &addresses->items[i];
    }
    char text[NI_MAXHOST] = "";
    getnameinfo(&least->any, sizeof(*least), text, sizeof(text), NULL, 0, NI_NUMERICHOST);
    buf_puts(out, text);
}

static size_t without_last_dot(const char *name)
{
    size_t length = strlen(name);
    return length - (length > 0 && name[length - 1] == '.');
}

static bool is_named(const char *host, const char *name, size_t length)
{
    return without_last_dot(host) == length && strncasecmp(host, name, length) == 0;
}

static void own_name(char name[HOST_NAME_MAX + 1])
{
    if (gethostname(name, HOST_NAME_MAX + 1) != 0)
        name[0] = '\0';
}

bool name_is_this_machine(const char *host)
{
    char own[HOST_NAME_MAX + 1];
    own_name(own);
    char *bare = xstrndup(host, without_last_dot(host));
    const char *last_dot = strrchr(bare, '.');
    struct addresses addresses;
    addresses_resolve(bare, 0, AF_UNSPEC, AI_NUMERICHOST, &addresses);
    bool found = strcasecmp(last_dot ? last_dot + 1 : bare, "localhost") == 0 ||
                 is_named(host, own, without_last_dot(own)) || is_named(host, own, strcspn(own, ".")) ||
                 addresses_include_this_machine(&addresses);
    free(addresses.items);
    free(bare);
    return found;
}

bool name_may_be_full_name(const char *host)
{
    char own[HOST_NAME_MAX + 1];
    own_name(own);
    size_t length = strcspn(own, ".");
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the match shows that host is that long */
    return strncasecmp(host, own, length) == 0 && host[length] == '.';
}

bool name_is_full_name(const char *host)
{
    char own[HOST_NAME_MAX + 1];
    own_name(own);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_CANONNAME};
    struct addrinfo *found = NULL;
    if (getaddrinfo(own, NULL, &hints, &found) != 0)
        return false;
    bool same =
        found->ai_canonname && is_named(host, found->ai_canonname, without_last_dot(found->ai_canonname));
    freeaddrinfo(found);
    return same;
}
