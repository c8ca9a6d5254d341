#include "core/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_folders(const char *path)
{
    char *partial = xstrdup(path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(partial, 0700); /* a failure shows in the last call */
        *slash = '/';
    }
    free(partial);
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

bool make_private_folder(const char *path, struct problem *problem)
{
    struct stat status;
    if (!make_folders(path) || stat(path, &status) != 0)
        return fail(problem, "cannot make the folder %s: %s", path, strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return fail(problem, "%s is not a folder of this account; move it away", path);
    if ((status.st_mode & 077) != 0 && chmod(path, 0700) != 0)
        return fail(problem, "cannot close %s to other accounts: %s", path, strerror(errno));
    return true;
}

bool read_all(int fd, size_t most, struct buf *out)
{
    for (size_t total = 0; total <= most;) {
        size_t room = MAX(4 * KIB, total);
        ssize_t got = read(fd, buf_reserve(out, room), room);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got == 0;
        buf_grew(out, (size_t)got);
        total += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

bool read_file(const char *path, size_t most, struct buf *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool whole = read_all(fd, most, out);
    int error = errno;
    close(fd);
    errno = error;
    return whole;
}

bool write_all(int fd, const void *data, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)data + done, length - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* The new name too must outlast a crash. Not every file system can promise that, which is no failure. */
static void sync_folder_of(const char *path)
{
    char *copy = xstrdup(path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    free(copy);
}

bool replace_file(const char *path, const void *data, size_t length, struct problem *problem)
{
    char *temporary = xasprintf("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    bool replaced = fd >= 0 && write_all(fd, data, length) && fsync(fd) == 0 && rename(temporary, path) == 0;
    if (replaced)
        sync_folder_of(path);
    else
        problem_set(problem, "cannot write %s: %s", path, strerror(errno));
    if (fd >= 0 && !replaced)
        unlink(temporary);
    if (fd >= 0)
        close(fd);
    free(temporary);
    return replaced;
}

int sealed_input(const void *data, size_t length)
{
    int fd = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (write_all(fd, data, length) && lseek(fd, 0, SEEK_SET) == 0 &&
                   fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0))
        return fd;
    close(fd);
    return -1;
}
