#include "core/router/router.h"

#include "core/base/command.h"
#include "core/base/files.h"
#include "core/base/map.h"
#include "core/base/paths.h"
#include "core/base/text.h"
#include "core/base/workers.h"
#include "core/router/actions.h"
#include "core/router/audit.h"
#include "core/router/course.h"
#include "core/router/freshness.h"
#include "core/router/jobs.h"
#include "core/router/journal.h"
#include "core/router/listener.h"
#include "core/router/peers.h"
#include "core/router/record.h"
#include "core/router/status.h"
#include "core/router/waiter.h"
#include "core/wire/machine.h"
#include "hostsdb/policy.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_CLIENTS 512
#define DISK_THREADS 4
#define HOUSEKEEPING_MS 10000
#define STRANGER_PAUSE_MS 60000
#define MOST_IDS ((size_t)1 << 20)

static void revoke_on_peer(struct peer *peer, void *session)
{
    peer_revoke(peer, *(const uint32_t *)session);
}

static void end_grants(struct router *router, uint32_t session)
{
    peers_each(router->peers, revoke_on_peer, &session);
    console_status_changed(router->console);
}

static void revoke_all(struct router *router, const char *key)
{
    router->revocations++;
    end_grants(router, 0);
    record_event(router, "revoke", NULL, "key", key);
}

static void on_revoke(void *router)
{
    revoke_all(router, "r");
}

static void on_stop(void *arg)
{
    struct router *router = arg;
    struct job *job = NULL;
    revoke_all(router, "x");
    TAILQ_FOREACH (job, &router->jobs, next)
        if (job->phase != JOB_DONE)
            job_halt(job, OUTCOME_DENIED, "the operator stopped everything");
}

static void on_kill(void *arg)
{
    struct router *router = arg;
    struct job *job = NULL;
    TAILQ_FOREACH (job, &router->jobs, next) {
        if (job->phase == JOB_RUNNING) {
            record_event(router, "cancel", NULL, "id", job->id);
            job_cancel(job);
        }
    }
}

static void on_quit(void *arg)
{
    struct router *router = arg;
    event_base_loopbreak(router->base);
}

static void describe(void *router, struct console_status *status)
{
    status_for_console(router, status);
}

static void on_client_gone(struct client *client, const char *fault)
{
    struct router *router = client->router;
    struct job *job = NULL;
    if (fault) {
        struct problem words;
        problem_set(&words, "client %u was disconnected: %s", client->asker.number, fault);
        console_log(router->console, TONE_BAD, words.text, NULL);
        record_refusal(router, &client->asker, NULL, OUTCOME_REFUSED, words.text);
    }
    waiters_client_gone(client);
    TAILQ_FOREACH (job, &router->jobs, next)
        if (job->owner == client)
            job_owner_left(job);
    if (client->had_grant)
        end_grants(router, client->asker.number);
}

static void on_admitted(void *arg, int fd, const struct asker *asker)
{
    static const struct client_handler handler = {actions_serve, waiters_client_drained, on_client_gone};
    static const char full[] =
        "{\"id\":\"\",\"status\":\"error\",\"cause\":\"refused\",\"message\":\"the router "
        "has 512 connections, which is the limit; close some\"}\n";
    struct router *router = arg;
    if (router->client_count < MOST_CLIENTS) {
        client_start(router, fd, asker, &handler);
        return;
    }
    write_all(fd, full, strlen(full));
    close(fd);
}

/* With a --client any account can knock, so strangers get a line a minute and cannot fill the log. */
static void on_refused(void *arg, const struct asker *asker)
{
    struct router *router = arg;
    struct problem words;
    if (now_ms() < router->next_stranger_ms)
        return;
    router->next_stranger_ms = now_ms() + STRANGER_PAUSE_MS;
    problem_set(&words,
                "refused a connection from uid %u, which is neither the operator nor the --client account",
                (unsigned)asker->uid);
    console_log(router->console, TONE_BAD, words.text, NULL);
    record_refusal(router, asker, NULL, OUTCOME_REFUSED, words.text);
}

static void on_housekeeping(evutil_socket_t, short, void *router)
{
    jobs_trim(router);
    malloc_trim(0);
}

static void end_everything(struct router *router)
{
    struct job *last = TAILQ_LAST(&router->jobs, job_list);
    struct job *next = NULL;
    /* A job that ends moves to the back of the list. */
    for (struct job *job = TAILQ_FIRST(&router->jobs); job; job = next) {
        next = job == last ? NULL : TAILQ_NEXT(job, next);
        job_abandon(job);
    }
    while (!TAILQ_EMPTY(&router->clients))
        client_close(TAILQ_FIRST(&router->clients), NULL);
    while (!TAILQ_EMPTY(&router->jobs)) {
        job_abandon(TAILQ_FIRST(&router->jobs));
        job_free(TAILQ_FIRST(&router->jobs));
    }
}

static void serve(struct router *router, const char *socket)
{
    struct event *housekeeping = allocated(event_new(router->base, -1, EV_PERSIST, on_housekeeping, router));
    timer_start(housekeeping, HOUSEKEEPING_MS);
    router->transport = transport_new(router->base, router->options->ssh_config);
    router->disk = workers_new(router->base, DISK_THREADS);
    router->peers = peers_new(router);
    router->jobs_by_id = map_new();
    read_boot_id(router->boot_id);
    machine_identity(router->machine);

    console_ready(router->console, socket);
    event_base_dispatch(router->base);

    end_everything(router);
    record_event(router, "stop", NULL, "socket", socket);
    map_free(router->jobs_by_id, NULL);
    peers_free(router->peers);
    workers_stop(router->disk);
    transport_free(router->transport);
    event_free(housekeeping);
}

static bool load_files(struct router *router, struct problem *problem)
{
    const struct router_options *options = router->options;
    struct policy policy;
    if (options->ssh_config && strcmp(options->ssh_config, "none") != 0 &&
        access(options->ssh_config, R_OK) != 0)
        return fail(problem, "cannot read %s, which --ssh-config names: %m", options->ssh_config);
    router->hostsdb = hostsdb_load(options->config, problem);
    /* The local gate reads the policy for itself; a fault in it is best told now. */
    if (!router->hostsdb || !policy_load(options->config, &policy, problem))
        return false;
    router->audit = audit_open(router->base, problem);
    router->journal_folder = router->audit ? journal_open(problem) : NULL;
    return router->journal_folder != NULL;
}

static void warn_of_closed_folder(struct router *router, const struct listener *listener)
{
    char *folder = listener_closed_folder(listener);
    if (folder)
        console_log(router->console, TONE_BAD,
                    "the --client account cannot reach the socket; choose a --socket outside this folder",
                    folder);
    free(folder);
}

static bool open_and_serve(struct router *router, const char *socket, struct problem *problem)
{
    static const struct console_handler handler = {on_revoke, on_stop, on_kill, on_quit, describe};
    const struct router_options *options = router->options;
    const struct console_options console = {options->client_user, options->allow_injectable_tty};
    if (!load_files(router, problem))
        return false;
    struct listener *listener =
        listener_open(router->base, socket, options->client_user, on_admitted, on_refused, router, problem);
    router->console = listener ? console_open(router->base, &console, &handler, router, problem) : NULL;
    bool started = router->console && record_start(router, socket, problem);
    if (started) {
        warn_of_closed_folder(router, listener);
        serve(router, socket);
    }
    listener_close(listener);
    console_close(router->console);
    return started;
}

static void complain_in_lines(const char *text)
{
    struct buf rest = {};
    size_t length = strcspn(text, "\n");
    complain("%.*s", (int)length, text);
    text_escape_lines(&rest, "", text + length + (text[length] == '\n'));
    fputs(buf_text(&rest), stderr);
    buf_free(&rest);
}

int router_run(const struct router_options *options)
{
    if (options->client_user && !options->socket && !getenv("FLEETGATE_SOCKET")) {
        complain("--client needs a --socket in a folder that the account can enter");
        return EXIT_USAGE;
    }
    signal(SIGPIPE, SIG_IGN);
    /* Fixed thresholds give large captures mappings of their own, which go back to the kernel when freed. */
    mallopt(M_MMAP_THRESHOLD, (int)(384 * KIB));
    mallopt(M_TRIM_THRESHOLD, (int)(16 * MIB));

    struct router router = {.options = options, .base = console_loop_new()};
    TAILQ_INIT(&router.clients);
    TAILQ_INIT(&router.jobs);
    router.freshness = freshness_new(time(NULL), MOST_IDS);
    char *socket = socket_path(options->socket);
    struct problem problem;
    bool served = open_and_serve(&router, socket, &problem);
    if (!served)
        complain_in_lines(problem.text);

    audit_close(router.audit);
    hostsdb_free(router.hostsdb);
    freshness_free(router.freshness);
    free(router.journal_folder);
    free(socket);
    event_base_free(router.base);
    return served ? EXIT_SUCCESS : EXIT_FAILURE;
}
