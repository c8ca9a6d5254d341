#include "core/router/audit_file.h"

#include "core/base/clock.h"
#include "core/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_PATIENCE_MS 1000 /* a console holds the lock for microseconds */
#define TORN_KEPT (4 * KIB)

struct audit_file {
    char *folder;
    char *path;
    int folder_fd; /* carries the lock, since the file changes at each rotation */
    int fd;
    int retired_fd; /* the file before this one, until it has been synced */
    bool folder_unsynced;
    struct stat seen; /* the file as this process last left it */
    struct audit_head head;
    struct buf line;
};

/* How a file ends: its last whole line, and any bytes after that. */
struct ending {
    struct audit_head head;
    struct buf torn;
};

static void close_slot(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static bool cannot_write(const struct audit_file *file, struct problem *problem)
{
    const char *advice = errno == ENOSPC || errno == EDQUOT ? "free some space there"
                                                            : "make it a file that this account can write";
    return fail(problem, "cannot write the audit log %s: %s; %s", file->path, strerror(errno), advice);
}

static bool lock(struct audit_file *file, struct problem *problem)
{
    int64_t deadline = now_ms() + LOCK_PATIENCE_MS;
    while (flock(file->folder_fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return cannot_write(file, problem);
        if (now_ms() > deadline)
            return fail(problem, "another process keeps the audit log in %s locked; resume or end it",
                        file->folder);
        usleep(50);
    }
    return true;
}

static bool write_line(struct audit_file *file, const char *event, json_object *fields,
                       struct problem *problem)
{
    buf_truncate(&file->line, 0);
    struct audit_head next = audit_line_print(&file->line, &file->head, event, fields);
    bool written = file->line.len <= AUDIT_LINE_LIMIT && write_all(file->fd, file->line.data, file->line.len);
    if (written) {
        file->head = next;
        file->seen.st_size += (off_t)file->line.len;
    } else if (file->line.len > AUDIT_LINE_LIMIT) {
        problem_set(problem, "this is too large for a line of the audit log; name fewer hosts or steps");
    } else {
        cannot_write(file, problem);
        if (ftruncate(file->fd, file->seen.st_size) != 0)
            close_slot(&file->fd); /* the next line deals with what is left, as after a crash */
    }
    if (file->line.cap > 64 * KIB)
        buf_free(&file->line);
    return written;
}

/* Writes one of the log's remarks about itself, and takes over `fields`. */
static bool write_remark(struct audit_file *file, const char *event, json_object *fields,
                         struct problem *problem)
{
    bool written = write_line(file, event, fields, problem);
    json_object_put(fields);
    return written;
}

static const char *line_start(const char *from, const char *end)
{
    const char *newline = memrchr(from, '\n', (size_t)(end - from));
    return newline ? newline + 1 : from;
}

/* Reads as little of the file's end as holds its last whole line. */
static bool read_last_line(int fd, size_t size, struct buf *text)
{
    for (size_t span = 4 * KIB; span <= 4 * AUDIT_LINE_LIMIT; span *= 4) {
        size_t length = MIN(span, size);
        buf_truncate(text, 0);
        if (pread(fd, buf_reserve(text, length), length, (off_t)(size - length)) != (ssize_t)length)
            return false;
        buf_grew(text, length);
        const char *torn = line_start(text->data, text->data + length);
        if (length == size || (torn > text->data && line_start(text->data, torn - 1) > text->data))
            return true;
    }
    return false;
}

static bool read_ending(int fd, const char *path, struct ending *ending, struct problem *problem)
{
    struct stat status;
    struct buf text = {};
    bool sound = fstat(fd, &status) == 0 && read_last_line(fd, (size_t)status.st_size, &text);
    const char *torn = sound ? line_start(text.data, text.data + text.len) : NULL;
    if (sound && torn > text.data) {
        struct audit_line line;
        const char *start = line_start(text.data, torn - 1);
        sound = audit_line_split(start, (size_t)(torn - 1 - start), &line);
        if (sound)
            ending->head = audit_line_head(&line);
        sound = sound && is_hex(ending->head.hash, AUDIT_HASH_DIGITS);
    }
    if (sound)
        buf_add(&ending->torn, torn, (size_t)(text.data + text.len - torn));
    buf_free(&text);
    return sound || fail(problem,
                         "the audit log %s does not end in a line that this version can read; look at it "
                         "with `fleetgate audit verify`, then move it away",
                         path);
}

/* Leaves *head alone if the log has never been rotated. */
static bool read_archived_head(const struct audit_file *file, struct audit_head *head,
                               struct problem *problem)
{
    struct strlist paths = {};
    if (!audit_list_archives(file->folder, &paths))
        return cannot_write(file, problem);
    if (paths.count == 0)
        return true;
    struct ending ending = {.head = *head};
    const char *newest = paths.items[paths.count - 1];
    int fd = open(newest, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    bool read = fd >= 0 ? read_ending(fd, newest, &ending, problem)
                        : fail(problem, "cannot read the audit log %s: %s", newest, strerror(errno));
    *head = ending.head;
    close_slot(&fd);
    buf_free(&ending.torn);
    strlist_free(&paths);
    return read;
}

/* Goes on from the head that is on disk, unless lines that this process has seen are gone. */
static bool resume_chain(struct audit_file *file, const struct audit_head *found, struct problem *problem)
{
    if (found->seq > file->head.seq || strcmp(found->hash, file->head.hash) == 0) {
        file->head = *found;
        /* So that a file still has a known beginning once the older ones are deleted. */
        return file->seen.st_size > 0 || found->seq == 0 || write_remark(file, "rotate", NULL, problem);
    }
    json_object *fields = js_object();
    js_set_int(fields, "found", (int64_t)found->seq);
    js_set_string(fields, "message", "the log was removed, cut or replaced while a console was writing it");
    return write_remark(file, "gap", fields, problem);
}

static bool record_torn(struct audit_file *file, const struct buf *torn, struct problem *problem)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, torn->data, torn->len);
    json_object *fields = js_object();
    js_set_int(fields, "size", (int64_t)torn->len);
    js_set_string(fields, "sha256", digest);
    js_set(fields, "text", js_text(torn->data, MIN(torn->len, TORN_KEPT)));
    return write_remark(file, "torn", fields, problem);
}

/* Catches up with whatever happened to the file: another console's lines, a rotation, a crash. */
static bool catch_up(struct audit_file *file, struct problem *problem)
{
    struct ending ending = {.head = audit_head_empty()};
    bool ready = read_ending(file->fd, file->path, &ending, problem) &&
                 (ending.head.seq > 0 || read_archived_head(file, &ending.head, problem));
    if (ready && ending.torn.len == 0) {
        ready = resume_chain(file, &ending.head, problem);
    } else if (ready) {
        file->seen.st_size -= (off_t)ending.torn.len;
        bool cut = ftruncate(file->fd, file->seen.st_size) == 0 || cannot_write(file, problem);
        ready = cut && resume_chain(file, &ending.head, problem) && record_torn(file, &ending.torn, problem);
        if (cut && !ready)
            write_all(file->fd, ending.torn.data, ending.torn.len); /* for the next attempt to record */
    }
    buf_free(&ending.torn);
    if (!ready)
        close_slot(&file->fd);
    return ready;
}

static bool open_log(struct audit_file *file, struct problem *problem)
{
    struct stat status;
    int fd =
        open(file->path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY | O_NONBLOCK, 0600);
    bool usable = (fd >= 0 && fstat(fd, &status) == 0) || cannot_write(file, problem);
    if (usable && (!S_ISREG(status.st_mode) || status.st_uid != geteuid()))
        usable =
            fail(problem, "the audit log %s is not a plain file of this account; move it away", file->path);
    if (usable && (status.st_mode & S_IWUSR) == 0)
        usable = fail(problem, "the audit log %s is read-only; mend that with chmod 600", file->path);
    if (usable && (status.st_mode & 077) != 0 && (fchmod(fd, 0600) != 0 || fstat(fd, &status) != 0))
        usable = cannot_write(file, problem);
    if (!usable) {
        close_slot(&fd);
        return false;
    }
    if (file->fd >= 0) {
        close_slot(&file->retired_fd);
        file->retired_fd = file->fd;
    }
    file->fd = fd;
    file->seen = status;
    file->folder_unsynced = true;
    return catch_up(file, problem);
}

/* The folder may have been replaced too, so the lock is taken afresh. */
static bool reopen(struct audit_file *file, struct problem *problem)
{
    if (file->folder_fd >= 0)
        flock(file->folder_fd, LOCK_UN); /* closing is not enough while a copy is being synced */
    close_slot(&file->folder_fd);
    if (!make_private_folder(file->folder, problem))
        return fail(problem, "cannot write the audit log: %s", problem->text);
    file->folder_fd = open(file->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (file->folder_fd < 0)
        return cannot_write(file, problem);
    return lock(file, problem) && open_log(file, problem);
}

static bool lock_and_check(struct audit_file *file, struct problem *problem)
{
    struct stat now;
    if (file->fd < 0 || file->folder_fd < 0)
        return reopen(file, problem);
    if (!lock(file, problem))
        return false;
    if (lstat(file->path, &now) != 0 || now.st_dev != file->seen.st_dev || now.st_ino != file->seen.st_ino ||
        now.st_mode != file->seen.st_mode || now.st_uid != file->seen.st_uid)
        return reopen(file, problem);
    if (now.st_size == file->seen.st_size)
        return true;
    file->seen = now;
    return catch_up(file, problem);
}

static bool rotate_if_full(struct audit_file *file, struct problem *problem)
{
    if ((size_t)file->seen.st_size < AUDIT_ROTATE_SIZE)
        return true;
    char *archive = audit_archive_path(file->folder, file->head.seq);
    bool taken = access(archive, F_OK) == 0; /* then the next line tries the next name */
    bool ready =
        taken || (rename(file->path, archive) == 0 ? open_log(file, problem) : cannot_write(file, problem));
    free(archive);
    return ready;
}

struct audit_file *audit_file_new(char *folder)
{
    struct audit_file *file = xcalloc(1, sizeof(*file));
    file->folder = folder;
    file->path = xasprintf("%s/" AUDIT_NAME, folder);
    file->folder_fd = file->fd = file->retired_fd = -1;
    file->head = audit_head_empty();
    return file;
}

bool audit_file_append(struct audit_file *file, const char *event, json_object *fields,
                       struct problem *problem)
{
    bool written = lock_and_check(file, problem) && rotate_if_full(file, problem) &&
                   (!event || write_line(file, event, fields, problem));
    if (file->folder_fd >= 0)
        flock(file->folder_fd, LOCK_UN);
    return written;
}

const struct audit_head *audit_file_head(const struct audit_file *file)
{
    return &file->head;
}

void audit_file_take_unsynced(struct audit_file *file, int fds[AUDIT_MOST_UNSYNCED])
{
    fds[0] = file->retired_fd;
    fds[1] = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    fds[2] = file->folder_unsynced ? fcntl(file->folder_fd, F_DUPFD_CLOEXEC, 0) : -1;
    file->retired_fd = -1;
    file->folder_unsynced = false;
}

void audit_file_free(struct audit_file *file)
{
    close_slot(&file->fd);
    close_slot(&file->retired_fd);
    close_slot(&file->folder_fd);
    buf_free(&file->line);
    free(file->path);
    free(file->folder);
    free(file);
}
