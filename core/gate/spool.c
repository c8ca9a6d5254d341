#include "core/gate/spool.h"

#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/gate/record.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT_ENDING ".v1" /* tests/unit/test_spool.c holds a file of each format */
#define SPOOL_LIMIT (256 * MIB)
#define FILE_LIMIT (2 * RECORDS_LIMIT)
#define LEAST_COST (16 * KIB) /* of a file, which also bounds their number */
#define WEEK_S ((time_t)7 * 24 * 3600)
#define SURVEY_MS 1000 /* so that a burst of results reads the folder once */
#define HISTORY_PURPOSE "history"

struct spool {
    char *folder; /* NULL without a home */
    uint64_t used;
    int64_t next_survey_ms;
};

void gate_digest(char digest[TOKEN_SIZE], const char *gate, const char *purpose)
{
    char hex[SHA256_HEX_SIZE];
    char *text = xasprintf("%s/%s", gate, purpose);
    sha256_hex(hex, text, strlen(text));
    snprintf(digest, TOKEN_SIZE, "%.*s", TOKEN_SIZE - 1, hex);
    free(text);
}

/* The gate is part of the name, since hosts may share a home and a job has one token on all of them. */
static char *path_of(const struct spool *spool, const char *gate, const char *purpose)
{
    char digest[TOKEN_SIZE];
    gate_digest(digest, gate, purpose);
    return spool->folder ? xasprintf("%s/%s" FORMAT_ENDING, spool->folder, digest) : NULL;
}

/* Returns the size of what is left. */
static uint64_t remove_expired(const struct spool *spool)
{
    uint64_t used = 0;
    DIR *folder = spool->folder ? opendir(spool->folder) : NULL;
    if (!folder)
        return 0;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (status.st_mtime > time(NULL) - WEEK_S || unlinkat(dirfd(folder), entry->d_name, 0) != 0)
            used += MAX((uint64_t)status.st_size, LEAST_COST);
    }
    closedir(folder);
    return used;
}

struct spool *spool_new(void)
{
    struct spool *spool = xcalloc(1, sizeof(*spool));
    spool->folder = state_path("spool", &(struct problem){});
    remove_expired(spool);
    return spool;
}

void spool_free(struct spool *spool)
{
    free(spool->folder);
    free(spool);
}

static bool reserve(struct spool *spool, size_t length)
{
    if (now_ms() >= spool->next_survey_ms) {
        spool->used = remove_expired(spool);
        spool->next_survey_ms = now_ms() + SURVEY_MS;
    }
    if (spool->used + length > SPOOL_LIMIT)
        return false;
    spool->used += MAX(length, LEAST_COST);
    return true;
}

static bool keep(struct spool *spool, char *path, const void *data, size_t length, struct problem *problem)
{
    bool kept = (path || fail(problem, "HOME is not set")) && make_private_folder(spool->folder, problem) &&
                (reserve(spool, length) || fail(problem, "%s is full", spool->folder)) &&
                replace_file(path, data, length, problem);
    free(path);
    return kept;
}

bool spool_write(struct spool *spool, const struct attach *job, struct evbuffer *frames,
                 struct problem *problem)
{
    return keep(spool, path_of(spool, job->gate, job->token), allocated(evbuffer_pullup(frames, -1)),
                evbuffer_get_length(frames), problem);
}

void spool_remove(struct spool *spool, const struct attach *job)
{
    char *path = path_of(spool, job->gate, job->token);
    if (path)
        unlink(path);
    free(path);
}

static bool load(const struct spool *spool, const char *gate, const char *purpose, size_t most,
                 struct buf *out)
{
    char *path = path_of(spool, gate, purpose);
    bool loaded = path && read_file(path, most, out);
    free(path);
    return loaded;
}

/* The account can write this file, so it must not be able to put a question or an offer on the link. */
static bool renumber(struct evbuffer *kept, uint32_t number, struct evbuffer *output)
{
    struct frame frame;
    while (frame_peek(kept, FRAME_LIMIT_TO_ROUTER, &frame) == FRAME_READY && frame.type >= FRAME_OUTPUT &&
           frame.type <= FRAME_RESULT) {
        frame.job = number;
        frame_write(output, &frame);
        if (frame.type == FRAME_RESULT)
            return true;
        frame_drain(kept, &frame);
    }
    return false;
}

bool spool_replay(struct spool *spool, const struct attach *job, uint32_t number, struct evbuffer *output)
{
    struct buf file = {};
    struct evbuffer *kept = allocated(evbuffer_new());
    struct evbuffer *frames = allocated(evbuffer_new());
    bool whole = load(spool, job->gate, job->token, FILE_LIMIT, &file) &&
                 evbuffer_add_reference(kept, file.data, file.len, NULL, NULL) == 0 &&
                 renumber(kept, number, frames) && evbuffer_add_buffer(output, frames) == 0;
    evbuffer_free(frames);
    evbuffer_free(kept);
    buf_free(&file);
    return whole;
}

void spool_write_history(struct spool *spool, const char *gate, const struct history *history)
{
    keep(spool, path_of(spool, gate, HISTORY_PURPOSE), history, history_bytes(history), &(struct problem){});
}

bool spool_proves_not_started(struct spool *spool, const struct attach *job)
{
    struct buf file = {};
    struct history *history = xcalloc(1, sizeof(*history));
    bool loaded = load(spool, job->gate, HISTORY_PURPOSE, sizeof(*history), &file);
    if (loaded)
        memcpy(history, buf_text(&file), file.len);
    bool proved = loaded && file.len == history_bytes(history) && !history_has(history, job->token);
    free(history);
    buf_free(&file);
    return proved;
}
