#include "hostsdb/root_owned.h"

#include "core/base/buf.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40

static bool check_entry(const char *path, struct stat *status, struct problem *problem)
{
    if (lstat(path, status) != 0) {
        int error = errno;
        problem_set(problem, "cannot look at %s: %s", path, strerror(error));
        errno = error;
        return false;
    }
    if (status->st_uid != 0)
        problem_set(problem, "%s is not owned by root (mend: sudo chown -h root %s)", path, path);
    else if (!S_ISLNK(status->st_mode) && (status->st_mode & (S_IWGRP | S_IWOTH)))
        problem_set(problem, "%s is writable by other accounts than root (mend: sudo chmod go-w %s)", path,
                    path);
    else
        return true;
    errno = EPERM;
    return false;
}

/* Checks each part of `path`, going on from the real folder in `real`, which is empty for the root. */
static bool walk(struct buf *real, const char *path, int *links, struct problem *problem)
{
    if (path[0] == '/')
        buf_truncate(real, 0);
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): strspn stays within the string */
    for (size_t length = 0; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        size_t parent = real->len;
        if (length <= 2 && strspn(path, ".") == length) {
            if (length == 2 && parent > 0)
                buf_truncate(real, (size_t)(strrchr(real->data, '/') - real->data));
            continue;
        }
        buf_printf(real, "/%.*s", (int)length, path);
        struct stat status;
        if (!check_entry(real->data, &status, problem))
            return false;
        if (!S_ISLNK(status.st_mode))
            continue;
        char target[PATH_MAX] = "";
        if (++*links > MOST_LINKS || readlink(real->data, target, sizeof(target) - 1) <= 0) {
            problem_set(problem, "cannot follow the link %s", real->data);
            errno = ELOOP;
            return false;
        }
        buf_truncate(real, parent);
        if (!walk(real, target, links, problem))
            return false;
    }
    return true;
}

char *root_owned_path(const char *path, struct problem *problem)
{
    struct buf real = {};
    struct stat root;
    int links = 0;
    if (check_entry("/", &root, problem) && walk(&real, path, &links, problem))
        return buf_take(&real);
    buf_free(&real);
    return NULL;
}
