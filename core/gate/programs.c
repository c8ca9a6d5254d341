#include "core/gate/programs.h"

#include "core/request/step.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40

char *program_resolve(const struct step *step, const char *name, struct problem *problem)
{
    if (!strchr(name, '/')) {
        char *found = program_find(name);
        if (!found)
            problem_set(problem,
                        "program not found: there is no %.200s in " SYSTEM_PATH "; give its full path", name);
        return found;
    }
    const char *folder = step->cwd && strcmp(step->cwd, "/") != 0 ? step->cwd : "";
    char *path = name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", folder, name);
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
        writable = exists && can_change(part, &status);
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
