#include "core/router/peers.h"

#include "core/base/map.h"
#include "hostsdb/hostname.h"

#include <stdlib.h>
#include <string.h>

#define MOST_PEERS 8192
#define MOST_NAMES 64

struct peers {
    struct router *router;
    struct map *by_link_key;
    struct map *by_name; /* as spelled, since ssh_config tells spellings apart */
    struct map *lookups;
};

struct lookup {
    struct peers *peers;
    char *name;
    struct route_lookup *route;
    struct channel_list channels;
};

struct peers *peers_new(struct router *router)
{
    struct peers *peers = xcalloc(1, sizeof(*peers));
    *peers = (struct peers){router, map_new(), map_new(), map_new()};
    return peers;
}

struct peer *peers_find(struct peers *peers, const char *name)
{
    return map_get(peers->by_name, name);
}

void peers_forget_names(struct peers *peers)
{
    map_free(peers->by_name, NULL);
    peers->by_name = map_new();
}

void peers_remove(struct peers *peers, struct peer *peer)
{
    for (size_t i = 0; i < peer->names.count; i++)
        if (peers_find(peers, peer->names.items[i]) == peer)
            map_remove(peers->by_name, peer->names.items[i]);
    map_remove(peers->by_link_key, route_link_key(peer->route));
    peer_free(peer, "the link was closed on request");
}

struct visitor {
    void (*visit)(struct peer *peer, void *arg);
    void *arg;
};

static void visit_entry(const char *, void *peer, void *arg)
{
    const struct visitor *visitor = arg;
    visitor->visit(peer, visitor->arg);
}

void peers_each(struct peers *peers, void (*visit)(struct peer *peer, void *arg), void *arg)
{
    map_each(peers->by_link_key, visit_entry, &(struct visitor){visit, arg});
}

struct search {
    const struct strlist *names;
    struct map *by_key; /* to the name's place in `names` */
    bool (*visit)(struct peer *peer, size_t index, void *arg);
    void *arg;
};

static void visit_if_named(struct peer *peer, void *arg)
{
    const struct search *search = arg;
    bool is_there = true;
    for (size_t i = 0; is_there && i < peer->names.count; i++) {
        char *key = host_text_key(peer->names.items[i]);
        char **place = map_get(search->by_key, key);
        free(key);
        is_there = !place || search->visit(peer, (size_t)(place - search->names->items), search->arg);
    }
}

void peers_each_named(struct peers *peers, const struct strlist *names,
                      bool (*visit)(struct peer *peer, size_t index, void *arg), void *arg)
{
    struct search search = {names, map_new(), visit, arg};
    for (size_t i = 0; i < names->count; i++) {
        char *key = host_text_key(names->items[i]);
        map_put(search.by_key, key, &names->items[i]);
        free(key);
    }
    peers_each(peers, visit_if_named, &search);
    map_free(search.by_key, NULL);
}

static void remove_if_down(struct peer *peer, void *peers)
{
    if (peer->state == PEER_DOWN)
        peers_remove(peers, peer);
}

/* Takes over the route. NULL if there is no room for another link. */
static struct peer *peer_for_route(struct peers *peers, struct route *route)
{
    struct peer *peer = map_get(peers->by_link_key, route_link_key(route));
    if (peer) {
        /* The newer settings hold from its next connection. */
        route_free(peer->route);
        peer->route = route;
        return peer;
    }
    if (map_count(peers->by_link_key) == MOST_PEERS)
        peers_each(peers, remove_if_down, peers);
    if (map_count(peers->by_link_key) == MOST_PEERS) {
        route_free(route);
        return NULL;
    }
    peer = peer_new(peers->router, route);
    map_put(peers->by_link_key, route_link_key(route), peer);
    return peer;
}

static void remember_name(struct peers *peers, struct peer *peer, const char *name)
{
    /* After a mend in ssh_config, the link that failed has no further use. */
    struct peer *former = peers_find(peers, name);
    if (former && former != peer && former->state == PEER_DOWN)
        peers_remove(peers, former);
    map_remove(peers->by_name, name);
    if (peer->names.count == 0 || !is_one_of(name, (const char *const *)peer->names.items)) {
        if (peer->names.count == MOST_NAMES)
            return;
        strlist_add(&peer->names, name);
    }
    map_put(peers->by_name, name, peer);
}

static void free_lookup(struct lookup *lookup)
{
    free(lookup->name);
    free(lookup);
}

static void on_route(void *arg, struct route *route, enum outcome why, const char *message)
{
    struct lookup *lookup = arg;
    struct peers *peers = lookup->peers;
    struct peer *peer = route ? peer_for_route(peers, route) : NULL;
    map_remove(peers->lookups, lookup->name);
    if (peer) {
        remember_name(peers, peer, lookup->name);
        while (!TAILQ_EMPTY(&lookup->channels))
            peer_join(peer, TAILQ_FIRST(&lookup->channels));
    } else if (route) {
        channels_fail(
            &lookup->channels,
            &(struct link_failure){OUTCOME_REFUSED, GREETING_OK,
                                   "the router has 8,192 links, its limit; close some with `stop`"});
    } else {
        channels_fail(&lookup->channels, &(struct link_failure){why, GREETING_OK, message});
    }
    free_lookup(lookup);
}

void peers_connect(struct peers *peers, const char *name, struct channel *channel)
{
    struct peer *peer = peers_find(peers, name);
    if (peer && peer->state != PEER_DOWN) {
        peer_join(peer, channel);
        return;
    }
    /* Settings are read again for every new link, so that a mend takes effect at once. */
    struct lookup *lookup = map_get(peers->lookups, name);
    if (!lookup) {
        lookup = xcalloc(1, sizeof(*lookup));
        lookup->peers = peers;
        lookup->name = xstrdup(name);
        TAILQ_INIT(&lookup->channels);
        map_put(peers->lookups, name, lookup);
        lookup->route = route_find(peers->router->transport, name, hostsdb_find(peers->router->hostsdb, name),
                                   on_route, lookup);
    }
    channel_enter(channel, &lookup->channels);
}

static void cancel_lookup(void *arg)
{
    struct lookup *lookup = arg;
    route_lookup_cancel(lookup->route);
    free_lookup(lookup);
}

static void close_peer(void *peer)
{
    peer_free(peer, "the console has quit");
}

void peers_free(struct peers *peers)
{
    map_free(peers->by_link_key, close_peer);
    map_free(peers->lookups, cancel_lookup);
    map_free(peers->by_name, NULL);
    free(peers);
}
