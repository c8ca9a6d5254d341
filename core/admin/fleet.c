#include "core/admin/fleet.h"

#include "core/base/map.h"
#include "core/base/text.h"
#include "hostsdb/grouping.h"
#include "hostsdb/hostset.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define LINE_LIMIT 1500

struct fleet {
    struct event_base *base;
    struct transport *transport;
    struct strlist names;
    struct fleet_host *hosts;
    size_t pending;
};

static void add_line(struct fleet_host *host, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

static void add_line(struct fleet_host *host, const char *format, va_list arguments)
{
    struct buf line = {};
    buf_vprintf(&line, format, arguments);
    while (line.len > 0 && line.data[line.len - 1] == '\n')
        buf_truncate(&line, line.len - 1);
    buf_puts(&host->report, "  ");
    text_escape(&host->report, line.data, text_cut(line.data, line.len, LINE_LIMIT));
    buf_puts(&host->report, line.len > LINE_LIMIT ? "...\n" : "\n");
    buf_free(&line);
}

void fleet_note(struct fleet_host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(host, format, arguments);
    va_end(arguments);
}

void fleet_fail(struct fleet_host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(host, format, arguments);
    va_end(arguments);
    host->failed = true;
}

struct hostsdb *fleet_select(const struct invocation *invocation, struct strlist *names)
{
    struct problem problem;
    const struct strlist *texts = operands(invocation);
    struct hostsdb *db = hostsdb_load(option_text(invocation, "config"), &problem);
    if (db &&
        (texts->count > 0 ? hostset_expand(db, texts, names, &problem) : hostset_known(db, names, &problem)))
        return db;
    complain("%s", problem.text);
    strlist_free(names);
    hostsdb_free(db);
    return NULL;
}

void fleet_done(struct fleet_host *host)
{
    host->fleet->pending--;
}

static void wait_for_all(struct fleet *fleet)
{
    while (fleet->pending > 0)
        if (event_base_loop(fleet->base, EVLOOP_ONCE) != 0)
            abort(); /* everything that is pending has a deadline, so there is always an event */
}

static void on_route(void *arg, struct route *route, enum outcome, const char *message)
{
    struct fleet_host *host = arg;
    host->route = route;
    if (!route)
        fleet_fail(host, "%s", message);
    fleet_done(host);
}

static void drop_second_names(struct fleet *fleet)
{
    struct map *by_endpoint = map_new();
    for (size_t i = 0; i < fleet->names.count; i++) {
        struct fleet_host *host = &fleet->hosts[i];
        const struct fleet_host *first =
            host->route ? map_get(by_endpoint, route_endpoint(host->route)) : NULL;
        if (first) {
            fleet_note(host, "the same host as %s", first->name);
            route_free(host->route);
            host->route = NULL;
        } else if (host->route) {
            map_put(by_endpoint, route_endpoint(host->route), host);
        }
    }
    map_free(by_endpoint, NULL);
}

struct fleet *fleet_open(const struct invocation *invocation)
{
    struct strlist names = {};
    struct hostsdb *db = fleet_select(invocation, &names);
    if (!db)
        return NULL;
    if (names.count == 0)
        strlist_add(&names, "localhost");

    signal(SIGPIPE, SIG_IGN);
    struct fleet *fleet = xcalloc(1, sizeof(*fleet));
    fleet->base = allocated(event_base_new());
    fleet->transport = transport_new(fleet->base, option_text(invocation, "ssh-config"));
    fleet->names = names;
    fleet->hosts = xcalloc(names.count, sizeof(*fleet->hosts));
    fleet->pending = names.count;
    for (size_t i = 0; i < names.count; i++) {
        fleet->hosts[i] = (struct fleet_host){.fleet = fleet, .name = names.items[i]};
        route_find(fleet->transport, names.items[i], hostsdb_find(db, names.items[i]), on_route,
                   &fleet->hosts[i]);
    }
    wait_for_all(fleet);
    drop_second_names(fleet);
    hostsdb_free(db);
    return fleet;
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    for (size_t i = 0; i < fleet->names.count; i++) {
        route_free(fleet->hosts[i].route);
        buf_free(&fleet->hosts[i].report);
    }
    transport_free(fleet->transport);
    event_base_free(fleet->base);
    strlist_free(&fleet->names);
    free(fleet->hosts);
    free(fleet);
}

struct fleet_host *fleet_hosts(struct fleet *fleet, size_t *count)
{
    *count = fleet->names.count;
    return fleet->hosts;
}

struct transport *fleet_transport(struct fleet *fleet)
{
    return fleet->transport;
}

void fleet_run(struct fleet *fleet, void (*start)(struct fleet_host *host, void *arg), void *arg)
{
    for (size_t i = 0; i < fleet->names.count; i++) {
        if (fleet->hosts[i].route && !fleet->hosts[i].failed) {
            fleet->pending++;
            start(&fleet->hosts[i], arg);
        }
    }
    wait_for_all(fleet);
}

static size_t fold_those(const struct fleet *fleet, bool failed, struct buf *out)
{
    struct grouping reports = {};
    for (size_t i = 0; i < fleet->names.count; i++)
        if (fleet->hosts[i].failed == failed)
            grouping_add(&reports, buf_text(&fleet->hosts[i].report), fleet->hosts[i].name);
    grouping_fold(&reports);

    size_t count = 0;
    for (size_t i = 0; i < reports.count; i++) {
        const struct alike *group = &reports.items[i];
        buf_puts(out, group->hosts);
        if (group->count > 1)
            buf_printf(out, " (%zu hosts)", group->count);
        buf_printf(out, ":\n%s", group->value);
        count += group->count;
    }
    grouping_free(&reports);
    return count;
}

size_t fleet_fold(const struct fleet *fleet, size_t indent, struct buf *out)
{
    struct buf text = {};
    size_t failed = fold_those(fleet, true, &text);
    fold_those(fleet, false, &text);
    struct winsize size = {};
    bool wraps = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 2 * indent;
    for (const char *line = buf_text(&text); *line; line += strcspn(line, "\n") + 1)
        text_wrap(out, line, strcspn(line, "\n"), indent, wraps && *line == ' ' ? size.ws_col : SIZE_MAX);
    buf_free(&text);
    return failed;
}

int fleet_print(const struct fleet *fleet, size_t indent)
{
    struct buf text = {};
    size_t failed = fleet_fold(fleet, indent, &text);
    size_t count = fleet->names.count;
    if (failed > 0)
        buf_printf(&text, "FAILED on %zu of %zu\n", failed, count);
    else
        buf_printf(&text, "OK on %zu host%s\n", count, plural(count));
    fputs(buf_text(&text), stdout);
    buf_free(&text);
    return failed > 0;
}
