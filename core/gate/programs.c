#include "core/gate/programs.h"

#include "core/request/step.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define MOST_LINKS 40

static char *absolute_path(const struct step *step, const char *name)
{
    const char *folder = step->cwd && strcmp(step->cwd, "/") != 0 ? step->cwd : "";
    return name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", folder, name);
}

char *program_resolve(const struct step *step, const char *name, struct problem *problem)
{
    if (!strchr(name, '/')) {
        char *found = program_find(name);
        if (!found && strcmp(name, "cd") == 0)
            problem_set(problem, "program not found: cd belongs to a shell; give the folder as \"cwd\"");
        else if (!found)
            problem_set(problem,
                        "program not found: there is no %.200s in " SYSTEM_PATH "; give its full path", name);
        return found;
    }
    char *path = absolute_path(step, name);
    int error = program_check(path);
    if (error == 0 || (error == EACCES && step->privileged))
        return path;
    if (error == ENOEXEC)
        problem_set(problem, "cannot run %.700s: it is not an executable file", path);
    else
        problem_set(problem, "program not found: %.700s: %s", path, strerror(error));
    free(path);
    return NULL;
}

/* In a sticky folder only an entry's owner can replace it, and the entry gets its own turn. */
static bool can_change(const char *path, const struct stat *status)
{
    if (status->st_uid == geteuid())
        return true;
    bool sticky = S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX);
    return !S_ISLNK(status->st_mode) && !sticky && access(path, W_OK) == 0;
}

static bool can_create(const char *path)
{
    char *folder = xstrndup(path, (size_t)(strrchr(path, '/') + 1 - path));
    bool can = access(folder, W_OK) == 0;
    free(folder);
    return can;
}

/* Its links can lead anywhere, as /proc/1/root/tmp does, and the gate may be unable to read them. */
static bool is_in_proc(const char *path)
{
    struct statfs system;
    return statfs(path, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* The target of the link, followed by the rest of the path. */
static char *follow_link(const char *link, const char *rest)
{
    char target[PATH_MAX] = "";
    if (readlink(link, target, sizeof(target) - 1) < 0)
        return NULL;
    int folder = target[0] == '/' ? 0 : (int)(strrchr(link, '/') + 1 - link);
    return xasprintf("%.*s%s%s", folder, link, target, rest);
}

/* Walks down to the first link, and gives the path beyond it in *next. */
static bool is_writable_up_to_link(const char *path, char **next)
{
    bool writable = false;
    for (size_t length = 1; !writable && !*next; length += 1 + strcspn(path + length + 1, "/")) {
        char *part = xstrndup(path, length);
        struct stat status;
        bool exists = lstat(part, &status) == 0;
        writable = exists ? can_change(part, &status) || is_in_proc(part) : can_create(part);
        if (exists && !writable && S_ISLNK(status.st_mode))
            *next = follow_link(part, path + length);
        free(part);
        if (!exists || path[length] == '\0')
            break;
    }
    return writable;
}

bool program_is_writable(const char *path)
{
    char *current = xstrdup(path);
    bool writable = false;
    for (int links = 0; current && links < MOST_LINKS; links++) {
        char *next = NULL;
        writable = is_writable_up_to_link(current, &next);
        free(current);
        current = next;
    }
    free(current);
    return writable;
}

bool program_needs_warning(const struct step *step, const char *name)
{
    if (!step->privileged || geteuid() == 0 || !strchr(name, '/'))
        return false;
    char *path = absolute_path(step, name);
    bool writable = program_is_writable(path);
    free(path);
    return writable;
}
