#include "core/base/paths.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *user_path(const char *variable, const char *in_home, const char *name, struct problem *problem)
{
    const char *folder = getenv(variable);
    const char *home = getenv("HOME");
    const char *slash = name[0] ? "/" : "";
    if (folder && folder[0] == '/')
        return xasprintf("%s/fleetgate%s%s", folder, slash, name);
    if (home && home[0] == '/')
        return xasprintf("%s/%s/fleetgate%s%s", home, in_home, slash, name);
    problem_set(problem, "neither HOME nor %s names a folder; set HOME", variable);
    return NULL;
}

char *config_path(const char *name, struct problem *problem)
{
    return user_path("XDG_CONFIG_HOME", ".config", name, problem);
}

char *state_path(const char *name, struct problem *problem)
{
    return user_path("XDG_STATE_HOME", ".local/state", name, problem);
}

char *socket_path(const char *option)
{
    const char *chosen = option ? option : getenv("FLEETGATE_SOCKET");
    if (chosen && chosen[0])
        return xstrdup(chosen);
    char runtime[32];
    snprintf(runtime, sizeof(runtime), "/run/user/%u", (unsigned)getuid());
    if (access(runtime, F_OK) == 0)
        return xasprintf("%s/fleetgate/socket", runtime);
    return xasprintf("/tmp/fleetgate-%u/socket", (unsigned)getuid());
}

char *program_path(const char *relative)
{
    char program[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", program, sizeof(program));
    const char *slash = length > 0 ? memrchr(program, '/', (size_t)length) : NULL;
    return slash ? xasprintf("%.*s/%s", (int)(slash - program), program, relative) : NULL;
}
