/* The hosts that an administrative command works on, in parallel and over SSH connections of its own. */
#pragma once

#include "core/base/command.h"
#include "transport/script.h"

struct fleet;

struct fleet_host {
    struct fleet *fleet;
    const char *name;
    struct route *route; /* NULL if the name leads nowhere, or to the same place as an earlier one */
    struct buf report;   /* escaped lines */
    bool failed;
    void *data; /* the command's own */
};

/* From --config and the operands, or else every host in hosts.json. NULL after complaining. */
struct hostsdb *fleet_select(const struct invocation *invocation, struct strlist *names);

/* Selects the hosts, or else this machine, and finds their routes. NULL after complaining. */
struct fleet *fleet_open(const struct invocation *invocation);
/* Accepts NULL. */
void fleet_free(struct fleet *fleet);

struct fleet_host *fleet_hosts(struct fleet *fleet, size_t *count);
struct transport *fleet_transport(struct fleet *fleet);

/* Calls `start` for each host that has a route and has not failed, and waits for a fleet_done on each. */
void fleet_run(struct fleet *fleet, void (*start)(struct fleet_host *host, void *arg), void *arg);
void fleet_done(struct fleet_host *host);

/* Each adds one line to the host's report. */
void fleet_note(struct fleet_host *host, const char *format, ...) PRINTF_LIKE(2, 3);
void fleet_fail(struct fleet_host *host, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * Appends the reports, equal ones once and failures first. For a terminal, a long line goes on at `indent`.
 * Returns how many hosts failed.
 */
size_t fleet_fold(const struct fleet *fleet, size_t indent, struct buf *out);
/* Prints them, with the verdict last, and returns the exit status. */
int fleet_print(const struct fleet *fleet, size_t indent);
