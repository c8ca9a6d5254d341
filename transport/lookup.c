/* route_find: asks ssh about the host and each jump host, resolves the name, and applies C9. */
#include "core/base/clock.h"
#include "transport/errand.h"
#include "transport/hop.h"
#include "transport/openssh.h"
#include "transport/openssh_errors.h"
#include "transport/process.h"
#include "transport/turns.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_JUMPS 8
#define LOOKUP_SECONDS 10
#define QUERIES_AT_ONCE 4
#define QUERY_LAPSE_MS 500 /* a `Match exec` may hang */

struct route_lookup {
    struct transport *transport;
    route_found *found;
    void *arg;
    struct route *route;
    struct event *timer; /* the deadline; once `decided`, the call of `found` */
    bool decided;
    enum outcome outcome;
    struct problem problem;

    bool names_this_machine;
    bool ssh_is_done;

    struct hop *asked;   /* the hop that ssh is being asked about */
    char *earlier_jumps; /* what precedes it in a ProxyJump list, or NULL */
    unsigned jumps;
    struct turn *turn;
    struct process *query;
    struct flow answer;

    /* While the errand runs, these and `names_this_machine` are its thread's. */
    struct errand *errand;
    bool leads_here;
    int resolve_error;
};

static void end_query(struct route_lookup *lookup)
{
    process_free(lookup->query);
    turn_free(lookup->turn);
    lookup->query = NULL;
    lookup->turn = NULL;
    event_del(lookup->answer.news);
}

static void destroy(void *arg)
{
    struct route_lookup *lookup = arg;
    route_free(lookup->route);
    free(lookup->earlier_jumps);
    free(lookup);
}

void route_lookup_cancel(struct route_lookup *lookup)
{
    end_query(lookup);
    event_free(lookup->answer.news);
    evbuffer_free(lookup->answer.input);
    buf_free(&lookup->answer.errors);
    event_free(lookup->timer);
    if (lookup->errand)
        errand_abandon(lookup->errand);
    else
        destroy(lookup);
}

static void decide(struct route_lookup *lookup, enum outcome outcome)
{
    end_query(lookup);
    lookup->decided = true;
    lookup->outcome = outcome;
    event_active(lookup->timer, EV_TIMEOUT, 0);
}

static void decide_local(struct route_lookup *lookup)
{
    lookup->route->local = true;
    decide(lookup, OUTCOME_OK);
}

static void refuse_as_ambiguous(struct route_lookup *lookup, const char *how)
{
    problem_set(&lookup->problem,
                "the name is ambiguous: it means this machine, but %s. Give that host a name of its own in "
                "ssh_config or hosts.json; for this machine, name no host",
                how);
    decide(lookup, OUTCOME_INVALID);
}

static bool asks_for_another_login(const struct route_lookup *lookup)
{
    const struct host_name *name = &lookup->route->host->name;
    return (name->user[0] && strcmp(name->user, lookup->transport->user) != 0) ||
           (name->port && name->port != SSH_PORT);
}

static void decide_remote(struct route_lookup *lookup)
{
    struct route *route = lookup->route;
    struct buf endpoint = {};
    if (hop_is_proxied(route->host)) {
        hop_describe(route->host, &endpoint);
    } else {
        buf_printf(&endpoint, "%s@[", route->host->settings.user);
        addresses_describe(&route->addresses, &endpoint);
        buf_printf(&endpoint, "]:%d", route->host->settings.port);
    }
    route->endpoint = xstrdup(endpoint.data);
    buf_puts(&endpoint, route->use_openssh ? " by OpenSSH" : "");
    hop_describe_terms(route->host, &endpoint);
    sha256_hex(route->link_key, endpoint.data, endpoint.len);
    buf_free(&endpoint);
    decide(lookup, OUTCOME_OK);
}

/* C9, once all is known. */
static void classify(void *arg)
{
    struct route_lookup *lookup = arg;
    const struct hop *host = lookup->route->host;
    lookup->errand = NULL;
    bool is_here = lookup->leads_here && !hop_is_proxied(host) && host->settings.port == SSH_PORT;

    if (lookup->names_this_machine && asks_for_another_login(lookup)) {
        refuse_as_ambiguous(lookup, "with another user or port");
    } else if (is_here) {
        decide_local(lookup);
    } else if (lookup->names_this_machine) {
        refuse_as_ambiguous(lookup, "its settings lead to another address, port or proxy");
    } else if (lookup->resolve_error != 0) {
        problem_set(
            &lookup->problem,
            "its name cannot be resolved (%s): check the spelling, or give it a HostName in ssh_config",
            gai_strerror(lookup->resolve_error));
        decide(lookup, OUTCOME_UNREACHABLE);
    } else {
        decide_remote(lookup);
    }
}

static void resolve(struct route_lookup *lookup, int flags)
{
    struct route *route = lookup->route;
    const struct settings *settings = &route->host->settings;
    if (hop_is_proxied(route->host) || (lookup->leads_here && settings->port == SSH_PORT))
        return;
    lookup->resolve_error =
        addresses_resolve(settings->hostname, settings->port, settings->family, flags, &route->addresses);
    lookup->leads_here = addresses_include_this_machine(&route->addresses);
}

static void check_full_name(void *arg)
{
    struct route_lookup *lookup = arg;
    const char *name = lookup->route->host->name.host;
    if (name_may_be_full_name(name) && name_is_full_name(name))
        lookup->names_this_machine = true;
}

static void ask_name_server(void *arg)
{
    struct route_lookup *lookup = arg;
    const struct hop *host = lookup->route->host;
    check_full_name(lookup);
    if (name_may_be_full_name(host->settings.hostname) && name_is_full_name(host->settings.hostname))
        lookup->leads_here = true;
    resolve(lookup, 0);
}

static void locate(struct route_lookup *lookup)
{
    static const struct errand_kind slowly = {POOL_DNS, ask_name_server, classify, destroy};
    const struct hop *host = lookup->route->host;
    lookup->ssh_is_done = true;
    lookup->leads_here = name_is_this_machine(host->settings.hostname);
    bool needs_full_name = !lookup->names_this_machine && name_may_be_full_name(host->name.host);
    if (!needs_full_name)
        resolve(lookup, AI_NUMERICHOST);
    if (needs_full_name || lookup->resolve_error != 0) {
        lookup->resolve_error = 0;
        lookup->errand = errand_run(lookup->transport->errands, &slowly, lookup);
    } else {
        classify(lookup);
    }
}

/* This machine's own names work even where ssh is missing, or its configuration is broken. */
static void classify_without_ssh(void *arg)
{
    struct route_lookup *lookup = arg;
    lookup->errand = NULL;
    if (!lookup->names_this_machine)
        decide(lookup, OUTCOME_UNREACHABLE);
    else if (lookup->route->host->address || lookup->jumps > 0 || asks_for_another_login(lookup))
        refuse_as_ambiguous(lookup, "with another address, user, port or proxy");
    else
        decide_local(lookup);
}

static void query_failed(struct route_lookup *lookup)
{
    static const struct errand_kind slowly = {POOL_DNS, check_full_name, classify_without_ssh, destroy};
    end_query(lookup);
    if (!name_may_be_full_name(lookup->route->host->name.host) || lookup->names_this_machine) {
        classify_without_ssh(lookup);
        return;
    }
    lookup->ssh_is_done = true;
    timer_start(lookup->timer, LOOKUP_SECONDS * 1000);
    lookup->errand = errand_run(lookup->transport->errands, &slowly, lookup);
}

static void on_turn(void *arg, bool)
{
    struct route_lookup *lookup = arg;
    struct strlist argv = {};
    openssh_query(lookup->transport, lookup->asked, &argv);
    lookup->answer.ended = false;
    lookup->answer.exit_code = -1;
    buf_truncate(&lookup->answer.errors, 0);
    lookup->query = process_start_helper(lookup->transport, argv.items, &lookup->answer, &lookup->problem);
    strlist_free(&argv);
    if (!lookup->query) {
        problem_set(&lookup->problem, "%s. Install OpenSSH's client (openssh-client)", lookup->problem.text);
        query_failed(lookup);
        return;
    }
    turn_lapse_in(lookup->turn, QUERY_LAPSE_MS);
    timer_start(lookup->timer, LOOKUP_SECONDS * 1000);
}

static void ask_ssh(struct route_lookup *lookup, struct hop *hop)
{
    lookup->asked = hop;
    event_del(lookup->timer);
    lookup->turn = turn_await(lookup->transport->turns, "ssh -G", QUERIES_AT_ONCE, on_turn, lookup);
}

/* False if only OpenSSH can expand one of them. */
static bool expand_paths(struct strlist *paths, const struct tokens *tokens)
{
    for (size_t i = 0; i < paths->count; i++) {
        char *path = expand_path(paths->items[i], tokens);
        if (!path)
            return false;
        free(paths->items[i]);
        paths->items[i] = path;
    }
    return true;
}

/* ssh has expanded the user's files, but not the global ones. */
static void expand_homes(struct strlist *paths, const char *home)
{
    for (size_t i = 0; i < paths->count; i++) {
        char *path = paths->items[i];
        if (strncmp(path, "~/", 2) == 0) {
            paths->items[i] = xasprintf("%s%s", home, path + 1);
            free(path);
        }
    }
}

/* Unlike in a request's name, the user may hold anything, and `ssh -G` puts IPv4 addresses in brackets. */
static bool parse_jump(const char *text, struct host_name *name, struct problem *problem)
{
    if (strncmp(text, "ssh://", strlen("ssh://")) == 0)
        text += strlen("ssh://");
    const char *at = strrchr(text, '@');
    const char *host = at ? at + 1 : text;
    size_t end = strcspn(host, ":]");
    char *plain = host[0] == '[' && host[end] == ']'
                      ? xasprintf("%.*s%s", (int)end - 1, host + 1, host + end + 1)
                      : xstrdup(host);
    bool valid = host_name_parse(plain, name, problem);
    free(plain);
    if (valid && at &&
        snprintf(name->user, sizeof(name->user), "%.*s", (int)(at - text), text) >= (int)sizeof(name->user))
        return fail(problem, "a user's name there is longer than %zu bytes", sizeof(name->user) - 1);
    return valid;
}

/* Takes over `list`, and makes its last entry the jump host before the hop that was asked about. */
static bool add_jump(struct route_lookup *lookup, char *list)
{
    char *comma = strrchr(list, ',');
    struct hop *jump = lookup->asked->via = xcalloc(1, sizeof(*jump));
    bool valid = parse_jump(comma ? comma + 1 : list, &jump->name, &lookup->problem);
    lookup->earlier_jumps = comma ? xstrndup(list, (size_t)(comma - list)) : NULL;
    free(list);
    if (++lookup->jumps > MOST_JUMPS)
        return fail(&lookup->problem,
                    "its ProxyJump leads through more than %d hosts: look for a loop in ssh_config",
                    MOST_JUMPS);
    return valid || fail(&lookup->problem, "mend its ProxyJump in ssh_config: %s", lookup->problem.text);
}

static bool take_settings(struct route_lookup *lookup, const char *text, size_t length)
{
    struct hop *hop = lookup->asked;
    struct settings *settings = &hop->settings;
    if (!settings_parse(text, length, settings, &lookup->problem))
        return false;
    struct tokens tokens = {settings, hop->name.host, lookup->transport->user, lookup->transport->home};
    if (!expand_paths(&settings->identity_files, &tokens) ||
        !expand_paths(&settings->certificate_files, &tokens))
        settings->needs_openssh = true;
    expand_homes(&settings->known_hosts_files, tokens.home);

    /* As with ssh, only the first host of a list uses a proxy of its own. */
    if (lookup->earlier_jumps)
        return add_jump(lookup, lookup->earlier_jumps);
    const char *proxy = settings->proxy_jump ? settings->proxy_jump : settings->proxy_command;
    if (!proxy)
        return true;
    char *expanded = expand_command(proxy, &tokens);
    if (!expanded)
        return fail(&lookup->problem, "its proxy has an unknown %% token: mend `%s` in ssh_config", proxy);
    if (settings->proxy_jump)
        return add_jump(lookup, expanded);
    hop->proxy_command = expanded;
    return true;
}

static void on_answer(evutil_socket_t, short, void *arg)
{
    struct route_lookup *lookup = arg;
    struct flow *answer = &lookup->answer;
    size_t length = evbuffer_get_length(answer->input);
    if (!answer->ended && length <= SETTINGS_LIMIT)
        return;
    turn_note_success(lookup->turn);
    end_query(lookup);
    if (answer->ended && answer->exit_code != 0) {
        struct buf words = {};
        openssh_last_words(&words, buf_text(&answer->errors));
        problem_set(&lookup->problem, "ssh cannot read its settings (%s): mend ssh_config", buf_text(&words));
        buf_free(&words);
        query_failed(lookup);
        return;
    }
    bool taken =
        take_settings(lookup, length ? (const char *)evbuffer_pullup(answer->input, -1) : "", length);
    evbuffer_drain(answer->input, length);
    if (!taken)
        query_failed(lookup);
    else if (lookup->asked->via)
        ask_ssh(lookup, lookup->asked->via);
    else
        locate(lookup);
}

static void on_timer(evutil_socket_t, short, void *arg)
{
    struct route_lookup *lookup = arg;
    if (!lookup->decided && !lookup->ssh_is_done) {
        problem_set(&lookup->problem, "`ssh -G` took over %d s: look at the `Match exec` lines of ssh_config",
                    LOOKUP_SECONDS);
        query_failed(lookup);
        return;
    }
    if (!lookup->decided) {
        problem_set(&lookup->problem, "its name was not resolved within %d s: check the name server",
                    LOOKUP_SECONDS);
        lookup->outcome = OUTCOME_UNREACHABLE;
    }
    struct route *route = lookup->outcome == OUTCOME_OK ? route_hold(lookup->route) : NULL;
    lookup->found(lookup->arg, route, lookup->outcome, route ? "" : lookup->problem.text);
    route_lookup_cancel(lookup);
}

/* What the name itself says wins over hosts.json. */
static void apply_entry(struct route *route, const struct host_entry *entry)
{
    struct host_name *name = &route->host->name;
    route->use_openssh = entry->use_openssh;
    replace_string(&route->host->address, entry->address);
    if (!name->user[0] && entry->user)
        snprintf(name->user, sizeof(name->user), "%s", entry->user);
    if (!name->port)
        name->port = entry->port;
}

struct route_lookup *route_find(struct transport *transport, const char *name, const struct host_entry *entry,
                                route_found *found, void *arg)
{
    struct route_lookup *lookup = xcalloc(1, sizeof(*lookup));
    *lookup = (struct route_lookup){.transport = transport, .found = found, .arg = arg};
    lookup->timer = allocated(evtimer_new(transport->base, on_timer, lookup));
    lookup->answer.news = allocated(event_new(transport->base, -1, 0, on_answer, lookup));
    lookup->answer.input = allocated(evbuffer_new());
    struct route *route = lookup->route = route_hold(xcalloc(1, sizeof(*route)));
    struct hop *host = route->host = xcalloc(1, sizeof(*host));

    if (!name || !*name) {
        decide_local(lookup);
    } else if (!host_name_parse(name, &host->name, &lookup->problem)) {
        decide(lookup, OUTCOME_INVALID);
    } else {
        if (entry)
            apply_entry(route, entry);
        lookup->names_this_machine = name_is_this_machine(host->name.host);
        if (lookup->names_this_machine && asks_for_another_login(lookup))
            classify(lookup);
        else
            ask_ssh(lookup, host);
    }
    return lookup;
}
