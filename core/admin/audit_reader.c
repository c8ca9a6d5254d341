#include "core/admin/audit_reader.h"

#include "core/base/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHUNK (256 * KIB)

struct audit_reader {
    struct strlist paths;
    int last_fd; /* held from the start, since a rotation changes what its path names */
    struct stat last;
    size_t index;
    int fd;
    off_t offset;
    uint64_t number;
    struct buf text;
    size_t taken; /* from `text` */
    struct problem failure;
};

static bool cannot_read(const char *path, struct problem *problem)
{
    return fail(problem, "cannot read %s: %s", path, strerror(errno));
}

static int open_file(const char *path, struct stat *status, struct problem *problem)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0 || fstat(fd, status) != 0)
        cannot_read(path, problem);
    else if (!S_ISREG(status->st_mode))
        problem_set(problem, "%s is not a plain file; name a file that holds an audit log", path);
    else
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

/* Leaves out what was rotated after the last file was opened. */
static bool add_archives(struct audit_reader *reader, const char *folder, struct problem *problem)
{
    struct strlist found = {};
    if (!audit_list_archives(folder, &found))
        return cannot_read(folder, problem);
    for (size_t i = 0; i < found.count; i++) {
        struct stat status;
        if (stat(found.items[i], &status) == 0 && status.st_dev == reader->last.st_dev &&
            status.st_ino == reader->last.st_ino)
            break;
        strlist_add(&reader->paths, found.items[i]);
    }
    strlist_free(&found);
    return true;
}

static bool find_own_log(struct audit_reader *reader, struct problem *problem)
{
    char *folder = state_path("", problem);
    if (!folder)
        return false;
    char *path = xasprintf("%s/" AUDIT_NAME, folder);
    reader->last_fd = open_file(path, &reader->last, problem);
    if (reader->last_fd < 0)
        problem_set(problem, "%s; a console of this account writes it, and --file names another",
                    problem->text);
    bool found = reader->last_fd >= 0 && add_archives(reader, folder, problem);
    strlist_adopt(&reader->paths, path);
    free(folder);
    return found;
}

struct audit_reader *audit_reader_open(const struct strlist *paths, struct problem *problem)
{
    struct audit_reader *reader = xcalloc(1, sizeof(*reader));
    reader->fd = reader->last_fd = -1;
    for (size_t i = 0; i < paths->count; i++)
        strlist_add(&reader->paths, paths->items[i]);
    if (paths->count > 0)
        reader->last_fd = open_file(paths->items[paths->count - 1], &reader->last, problem);
    if (paths->count > 0 ? reader->last_fd >= 0 : find_own_log(reader, problem))
        return reader;
    audit_reader_close(reader);
    return NULL;
}

static bool in_last_file(const struct audit_reader *reader)
{
    return reader->index + 1 == reader->paths.count;
}

static void go_to_file(struct audit_reader *reader, size_t index)
{
    if (reader->fd >= 0 && reader->fd != reader->last_fd)
        close(reader->fd);
    reader->fd = -1;
    reader->index = index;
    reader->offset = 0;
    reader->number = 0;
}

/* False at the end of this file, or on failure. */
static bool read_more(struct audit_reader *reader)
{
    const char *path = reader->paths.items[reader->index];
    struct stat status;
    if (reader->fd < 0)
        reader->fd = in_last_file(reader) ? reader->last_fd : open_file(path, &status, &reader->failure);
    if (reader->fd < 0)
        return false;

    buf_drop_front(&reader->text, reader->taken);
    reader->taken = 0;

    size_t room = MAX(CHUNK, reader->text.len);
    if (in_last_file(reader))
        room = MIN(room, (size_t)(reader->last.st_size - reader->offset));
    ssize_t got = pread(reader->fd, buf_reserve(&reader->text, room), room, reader->offset);
    if (got < 0)
        return cannot_read(path, &reader->failure);
    buf_grew(&reader->text, (size_t)got);
    reader->offset += got;
    return got > 0;
}

static bool take(struct audit_reader *reader, size_t length, enum audit_entry_kind kind,
                 struct audit_entry *entry)
{
    entry->kind = kind;
    entry->place = (struct audit_place){reader->paths.items[reader->index], ++reader->number};
    reader->taken += length;
    return true;
}

bool audit_reader_next(struct audit_reader *reader, struct audit_entry *entry)
{
    while (reader->index < reader->paths.count && !audit_reader_failure(reader)) {
        const char *start = buf_text(&reader->text) + reader->taken;
        size_t left = reader->text.len - reader->taken;
        const char *end = memchr(start, '\n', left);
        if (end) {
            size_t length = (size_t)(end - start);
            bool split = audit_line_split(start, length, &entry->line);
            return take(reader, length + 1, split ? AUDIT_LINE : AUDIT_FOREIGN, entry);
        }
        if (left >= AUDIT_LINE_LIMIT)
            return take(reader, left, AUDIT_FOREIGN, entry);
        if (read_more(reader) || audit_reader_failure(reader))
            continue;
        if (left > 0)
            return take(reader, left, in_last_file(reader) ? AUDIT_TORN : AUDIT_FOREIGN, entry);
        go_to_file(reader, reader->index + 1);
    }
    return false;
}

void audit_reader_rewind(struct audit_reader *reader)
{
    go_to_file(reader, 0);
    reader->taken = reader->text.len;
}

const char *audit_reader_failure(const struct audit_reader *reader)
{
    return reader->failure.text[0] ? reader->failure.text : NULL;
}

void audit_reader_close(struct audit_reader *reader)
{
    if (!reader)
        return;
    go_to_file(reader, 0);
    if (reader->last_fd >= 0)
        close(reader->last_fd);
    buf_free(&reader->text);
    strlist_free(&reader->paths);
    free(reader);
}
