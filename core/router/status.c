#include "core/router/status.h"

#include "core/base/text.h"
#include "core/router/jobs.h"
#include "core/router/peers.h"
#include "hostsdb/hostset.h"
#include "hostsdb/inventory.h"
#include "hostsdb/notes.h"
#include "transport/address.h"

#include <stdlib.h>
#include <string.h>

struct link_listing {
    json_object *links;
    uint32_t session;
};

static void add_link(const struct link_listing *listing, const char *name, const struct peer *peer)
{
    static const char *const states[] = {
        [PEER_DOWN] = "down", [PEER_CONNECTING] = "connecting", [PEER_UP] = "up"};
    json_object *link = js_append(listing->links, js_object());
    js_set_string(link, "host", name);
    js_set_string(link, "state", peer ? states[peer->state] : "closed");
    js_set_string(link, "message", peer ? peer->failure : NULL);
    if (!peer || peer->state != PEER_UP)
        return;
    js_set_string(link, "user", peer->hello.user);
    js_set_bool(link, "eligible", peer->hello.eligible && !peer->hello.root);
    js_set_bool(link, "granted", peer_has_grant(peer, listing->session));
    json_object *grants = js_set(link, "grants", js_array());
    for (size_t i = 0; i < peer->grant_count; i++)
        js_append(grants, allocated(json_object_new_int64(peer->grants[i])));
}

static void list_peer(struct peer *peer, void *listing)
{
    add_link(listing, peer->names.items[0], peer);
}

static bool keep_liveliest(struct peer *peer, size_t index, void *arg)
{
    struct peer **found = arg;
    if (!found[index] || peer->state >= found[index]->state)
        found[index] = peer;
    return true;
}

static void list_named(const struct link_listing *listing, struct peers *peers, const struct strlist *names)
{
    struct peer **found = xcalloc(names->count, sizeof(struct peer *));
    peers_each_named(peers, names, keep_liveliest, found);
    for (size_t i = 0; i < names->count; i++) {
        const struct peer *current = peers_find(peers, names->items[i]);
        add_link(listing, names->items[i], current ? current : found[i]);
    }
    free(found);
}

static void add_job(json_object *jobs, const struct job *job)
{
    struct tally tally = job_tally(job);
    json_object *entry = js_append(jobs, js_object());
    js_set_string(entry, "id", job->id);
    js_set_int(entry, "client", job->asker.number);
    js_set_string(entry, "phase", job_phase_name(job));
    js_set_string(entry, "summary", job->summary);
    js_set_string(entry, "hosts", job->hosts);
    js_set_int(entry, "total", (int64_t)job->run_count);
    js_set_int(entry, "done", (int64_t)tally.done);
    js_set_int(entry, "failed", (int64_t)tally.failed);
}

void status_of_links(json_object *reply, struct client *client, const struct strlist *names)
{
    struct router *router = client->router;
    struct link_listing listing = {js_set(reply, "links", js_array()), client->asker.number};
    js_set_int(reply, "client", client->asker.number);
    if (names->count == 0)
        peers_each(router->peers, list_peer, &listing);
    else
        list_named(&listing, router->peers, names);

    json_object *jobs = js_set(reply, "jobs", js_array());
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &router->jobs, next)
        if (job_is_visible(job, client) && (job->phase != JOB_DONE || (job->journaled && !job->delivered)))
            add_job(jobs, job);
}

struct grant_listing {
    struct strlist names;
    uint32_t session;
};

static void list_if_granted(struct peer *peer, void *arg)
{
    struct grant_listing *listing = arg;
    if (peer_has_grant(peer, listing->session))
        strlist_add(&listing->names, peer->names.items[0]);
}

static char *describe_progress(const struct job *job)
{
    struct tally tally = job_tally(job);
    struct buf text = {};
    buf_printf(&text, "%zu of %zu hosts done", tally.done - tally.skipped, job->run_count);
    if (tally.failed > tally.skipped)
        buf_printf(&text, ", %zu failed", tally.failed - tally.skipped);
    if (tally.skipped > 0)
        buf_printf(&text, ", %zu skipped", tally.skipped);
    buf_printf(&text, ": %s", job->summary);
    return buf_take(&text);
}

static char *describe_linking(const struct job *job)
{
    size_t installing = job->install_offered ? job->in_state[RUN_NEEDS_GATE] : 0;
    struct buf text = {};
    buf_printf(&text, "client %u: %zu of %zu host%s done", job->asker.number,
               job->run_count - job->in_state[RUN_CONNECTING] - installing, job->run_count,
               plural(job->run_count));
    if (installing > 0)
        buf_printf(&text, ", installing the gate on %zu", installing);
    return buf_take(&text);
}

void status_for_console(struct router *router, struct console_status *status)
{
    const struct client *client = NULL;
    TAILQ_FOREACH (client, &router->clients, next) {
        struct grant_listing listing = {.session = client->asker.number};
        if (client->had_grant)
            peers_each(router->peers, list_if_granted, &listing);
        if (listing.names.count == 0)
            continue;
        char *hosts = hostset_fold(&listing.names);
        strlist_adopt(&status->grants, xasprintf("client %u on %s", client->asker.number, hosts));
        free(hosts);
        strlist_free(&listing.names);
    }
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &router->jobs, next) {
        if (job->phase == JOB_RUNNING && job->run_count == 1)
            strlist_adopt(&status->running, xasprintf("on %s: %s", job->hosts, job->summary));
        else if (job->phase == JOB_RUNNING)
            strlist_adopt(&status->running, describe_progress(job));
        else if (job->phase == JOB_CONNECTING)
            strlist_adopt(&status->linking, describe_linking(job));
    }
}

/* By spelling alone, as this only decides whether an agent must name a host; a miss errs towards yes. */
static bool names_another_machine(const struct hostsdb *db)
{
    size_t count = 0;
    const struct host_entry *hosts = hostsdb_hosts(db, &count);
    for (size_t i = 0; i < count; i++)
        if (hosts[i].address || !name_is_this_machine(hosts[i].name))
            return true;
    const struct host_group *groups = hostsdb_groups(db, &count);
    for (size_t i = 0; i < count; i++)
        for (char **member = groups[i].members.items; member && *member; member++)
            if (!strchr("@!", **member) && !name_is_this_machine(*member))
                return true;
    return false;
}

bool status_of_hosts(json_object *reply, const struct router *router, struct problem *problem)
{
    json_object *notes = notes_load(problem);
    if (!notes)
        return false;
    inventory_describe(reply, router->hostsdb, notes);
    json_object *hosts = js_member(reply, "hosts", json_type_object);
    json_object_object_foreach (notes, unlisted, note)
        js_set(js_set(hosts, unlisted, js_object()), "notes", json_object_get(note));
    json_object_put(notes);
    js_set_bool(reply, "remote", names_another_machine(router->hostsdb));
    return true;
}
