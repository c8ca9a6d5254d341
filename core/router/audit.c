/* A line is in the file when audit_write returns; within a second on disk, with the head in syslog. */
#include "core/router/audit.h"

#include "core/base/clock.h"
#include "core/base/paths.h"
#include "core/base/workers.h"
#include "core/router/audit_file.h"

#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#define SETTLE_MS 1000

struct audit {
    struct audit_file *file;
    struct workers *workers;
    struct event *settle_timer;
    bool unsynced;
    bool unpublished;
    int sync_error; /* not yet reported */
    struct {
        bool running; /* the rest is the worker's until it posts `finished` */
        int fds[AUDIT_MOST_UNSYNCED];
        int error;
        sem_t finished;
    } sync;
};

/* Not syslog(3), which waits for a daemon that has stalled. False if it is worth trying again. */
static bool publish_head(const struct audit_head *head)
{
    const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "/dev/log"};
    char message[192];
    int length = snprintf(message, sizeof(message), "<%d>fleetgate[%d]: audit head %" PRIu64 ":%s uid %u",
                          LOG_AUTHPRIV | LOG_INFO, (int)getpid(), head->seq, head->hash, (unsigned)geteuid());
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return false;
    bool busy =
        sendto(fd, message, (size_t)length, 0, (const struct sockaddr *)&address, sizeof(address)) < 0 &&
        errno == EAGAIN;
    close(fd);
    return !busy;
}

static void sync_files(void *arg)
{
    struct audit *audit = arg;
    audit->sync.error = 0;
    for (size_t i = 0; i < AUDIT_MOST_UNSYNCED; i++) {
        if (audit->sync.fds[i] < 0)
            continue;
        /* Some file systems cannot sync a folder. */
        if (fdatasync(audit->sync.fds[i]) != 0 && errno != EINVAL)
            audit->sync.error = errno;
        close(audit->sync.fds[i]);
    }
    sem_post(&audit->sync.finished);
}

static void finish_sync(void *arg)
{
    struct audit *audit = arg;
    while (sem_wait(&audit->sync.finished) != 0 && errno == EINTR)
        continue;
    audit->sync.running = false;
    if (audit->sync.error != 0)
        audit->sync_error = audit->sync.error;
}

static void settle_soon(struct audit *audit)
{
    if (!evtimer_pending(audit->settle_timer, NULL))
        timer_start(audit->settle_timer, SETTLE_MS);
}

static void on_settle(evutil_socket_t, short, void *arg)
{
    struct audit *audit = arg;
    if (audit->unpublished)
        audit->unpublished = !publish_head(audit_file_head(audit->file));
    if (audit->unsynced && !audit->sync.running) {
        audit->unsynced = false;
        audit->sync.running = true;
        audit_file_take_unsynced(audit->file, audit->sync.fds);
        workers_run(audit->workers, sync_files, finish_sync, audit);
    }
    if (audit->unsynced || audit->unpublished)
        settle_soon(audit);
}

struct audit *audit_open(struct event_base *base, struct problem *problem)
{
    char *folder = state_path("", problem);
    if (!folder)
        return NULL;
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then a failed write like any other */
    struct audit_file *file = audit_file_new(folder);
    if (!audit_file_append(file, NULL, NULL, problem)) {
        audit_file_free(file);
        return NULL;
    }
    struct audit *audit = xcalloc(1, sizeof(*audit));
    audit->file = file;
    audit->workers = workers_new(base, 1);
    audit->settle_timer = allocated(evtimer_new(base, on_settle, audit));
    sem_init(&audit->sync.finished, 0, 0);
    return audit;
}

bool audit_write(struct audit *audit, const char *event, json_object *fields, struct problem *problem)
{
    bool written = audit->sync_error == 0
                       ? audit_file_append(audit->file, event, fields, problem)
                       : fail(problem, "the audit log's last lines may not be on disk: %s; check that disk",
                              strerror(audit->sync_error));
    json_object_put(fields);
    audit->sync_error = 0;
    if (written) {
        audit->unsynced = audit->unpublished = true;
        settle_soon(audit);
    }
    return written;
}

void audit_close(struct audit *audit)
{
    if (!audit)
        return;
    if (audit->sync.running)
        finish_sync(audit);
    workers_stop(audit->workers);
    if (audit->unpublished)
        publish_head(audit_file_head(audit->file));
    if (audit->unsynced) {
        audit_file_take_unsynced(audit->file, audit->sync.fds);
        sync_files(audit);
    }
    sem_destroy(&audit->sync.finished);
    event_free(audit->settle_timer);
    audit_file_free(audit->file);
    free(audit);
}
