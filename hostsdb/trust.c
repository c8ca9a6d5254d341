#include "hostsdb/trust.h"

#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ENTRY_SIZE (4 * KIB)

/* Adds the names of `owner`. False if another account has `gid` as its first group, or that is not known. */
static bool only_owner_starts_in(gid_t gid, uid_t owner, struct strlist *names)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return false;
    char room[ENTRY_SIZE];
    struct passwd account;
    struct passwd *found = NULL;
    int error = 0;
    while ((error = fgetpwent_r(file, &account, room, sizeof(room), &found)) == 0) {
        if (account.pw_uid == owner || account.pw_uid == 0)
            strlist_add(names, account.pw_name);
        else if (account.pw_gid == gid)
            break;
    }
    fclose(file);
    return error == ENOENT;
}

static bool group_lists_only(gid_t gid, const struct strlist *names)
{
    FILE *file = fopen("/etc/group", "re");
    if (!file)
        return false;
    char room[16 * ENTRY_SIZE];
    struct group group;
    struct group *found = NULL;
    bool listed = false;
    bool shared = false;
    int error = 0;
    while ((error = fgetgrent_r(file, &group, room, sizeof(room), &found)) == 0) {
        listed = listed || group.gr_gid == gid;
        for (char **member = group.gr_mem; group.gr_gid == gid && *member; member++)
            shared = shared || !is_one_of(*member, (const char *const *)names->items);
    }
    fclose(file);
    return error == ENOENT && listed && !shared;
}

/* A group that the local files do not describe may have anyone in it. */
static bool group_is_private(gid_t gid, uid_t owner)
{
    struct strlist names = {};
    bool alone = only_owner_starts_in(gid, owner, &names) && names.count > 0 && group_lists_only(gid, &names);
    strlist_free(&names);
    return alone;
}

static bool others_can_write(const char *path, const struct stat *status, uid_t owner)
{
    if (S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX))
        return false;
    if (status->st_mode & S_IWOTH)
        return true;
    /* With an ACL, the group's bits are the most that any of its entries may give. */
    return (status->st_mode & S_IWGRP) && (getxattr(path, "system.posix_acl_access", NULL, 0) > 0 ||
                                           !group_is_private(status->st_gid, owner));
}

static bool check_writers(const char *path, const struct stat *status, uid_t owner, struct problem *problem)
{
    bool owned = status->st_uid == owner || status->st_uid == 0;
    if (owned && !others_can_write(path, status, owner))
        return true;
    struct buf word = {};
    text_quote(&word, path, strlen(path));
    if (owned)
        problem_set(problem, "%s is writable by another account; run: chmod go-w %s", path, word.data);
    else
        problem_set(problem,
                    "%s is owned by another account (uid %u), which can write it; run: sudo chown %u %s",
                    path, (unsigned)status->st_uid, (unsigned)owner, word.data);
    buf_free(&word);
    return false;
}

bool file_is_trusted(int fd, const char *path, uid_t owner, struct problem *problem)
{
    struct stat file;
    struct stat folder;
    char *copy = xstrdup(path);
    const char *parent = dirname(copy);
    bool trusted = false;
    if (fstat(fd, &file) != 0 || stat(parent, &folder) != 0)
        problem_set(problem, "cannot examine %s: %s", path, strerror(errno));
    else if (!S_ISREG(file.st_mode))
        problem_set(problem, "%s is not a regular file; move it away", path);
    else /* Whoever can write the folder can take the file away, and a strict policy with it. */
        trusted =
            check_writers(path, &file, owner, problem) && check_writers(parent, &folder, owner, problem);
    free(copy);
    return trusted;
}
