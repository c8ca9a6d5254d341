/* What the parts of the router share. */
#pragma once

#include "core/console/console.h"
#include "core/router/router.h"

#include <sys/queue.h>

TAILQ_HEAD(client_list, client);
TAILQ_HEAD(job_list, job);

struct router {
    const struct router_options *options;
    struct event_base *base;
    struct console *console;
    struct audit *audit;
    struct transport *transport;
    struct workers *disk;
    struct hostsdb *hostsdb;
    struct peers *peers;
    struct freshness *freshness;
    char *journal_folder;
    char boot_id[NAME_SIZE];
    char machine[NAME_SIZE];

    struct client_list clients;
    size_t client_count;
    uint32_t last_client_number;
    int64_t next_stranger_ms;

    struct job_list jobs; /* oldest first */
    struct map *jobs_by_id;
    size_t kept_output;
    unsigned revocations; /* so that an `a` from before the last one grants nothing later */
};
