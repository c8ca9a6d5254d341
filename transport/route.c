#include "transport/route.h"

#include "transport/hop.h"

#include <ctype.h>
#include <stdlib.h>

bool route_is_local(const struct route *route)
{
    return route->local;
}

const char *route_endpoint(const struct route *route)
{
    return route->local ? "local" : route->endpoint;
}

const char *route_link_key(const struct route *route)
{
    return route->local ? "local" : route->link_key;
}

const char *route_forwarded_agent(const struct route *route)
{
    const struct settings *settings = &route->host->settings;
    return agent_socket(settings->forward_agent ? settings->forward_agent : settings->identity_agent);
}

struct route *route_hold(struct route *route)
{
    route->references++;
    return route;
}

void route_free(struct route *route)
{
    if (!route || --route->references > 0)
        return;
    for (struct hop *hop = route->host, *via = NULL; hop; hop = via) {
        via = hop->via;
        settings_free(&hop->settings);
        free(hop->proxy_command);
        free(hop->address);
        free(hop);
    }
    free(route->addresses.items);
    free(route->endpoint);
    free(route);
}

void hop_describe(const struct hop *hop, struct buf *out)
{
    for (; hop; hop = hop->via) {
        buf_printf(out, "%s@[", hop->settings.user);
        for (const char *at = hop->settings.hostname; *at; at++) {
            if (*at != '.' || at[1])
                buf_putc(out, (char)tolower((unsigned char)*at));
        }
        buf_printf(out, "]:%d%s", hop->settings.port, hop->via ? " via " : "");
        if (hop->proxy_command)
            buf_printf(out, " through %s", hop->proxy_command);
    }
}

void hop_describe_terms(const struct hop *hop, struct buf *out)
{
    for (; hop; hop = hop->via) {
        const struct settings *settings = &hop->settings;
        const char *texts[] = {settings->hostname,
                               settings->host_key_alias,
                               settings->revoked_host_keys,
                               settings->identity_agent,
                               settings->forward_agent,
                               settings->ciphers,
                               settings->macs,
                               settings->key_exchanges,
                               settings->host_key_algorithms,
                               settings->public_key_algorithms};
        const struct strlist *lists[] = {&settings->known_hosts_files, &settings->identity_files,
                                         &settings->certificate_files};
        buf_printf(out, "\n%d %d", settings->least_rsa_bits, settings->identities_only);
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            buf_printf(out, "\n%s", texts[i] ? texts[i] : "");
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            buf_printf(out, "\n%zu", lists[i]->count);
            for (size_t at = 0; at < lists[i]->count; at++)
                buf_printf(out, "\n%s", lists[i]->items[at]);
        }
    }
}

const struct hop *hop_first(const struct hop *hop)
{
    while (hop->via)
        hop = hop->via;
    return hop;
}

bool hop_is_proxied(const struct hop *hop)
{
    return hop->via || hop->proxy_command;
}
