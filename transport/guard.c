#include "transport/guard.h"

#include "core/base/files.h"
#include "core/base/paths.h"
#include "transport/openssh.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HAS_GSSAPI_KEX "FLEETGATE_SSH_HAS_GSSAPI_KEX"
#define SSH_FAILED 255

static const char *search_path(void)
{
    const char *path = getenv("PATH");
    return path ? path : "/usr/bin:/bin";
}

static bool is_this_program(const char *path)
{
    char own[PATH_MAX];
    char other[PATH_MAX];
    return realpath("/proc/self/exe", own) && realpath(path, other) && strcmp(own, other) == 0;
}

/* A shell would pass over a link that dangles, so it is checked before each use. */
static bool place_link(const char *folder, struct problem *problem)
{
    char *program = program_path("fleetgate");
    char *link = xasprintf("%s/ssh", folder);
    char *draft = xasprintf("%s.%d", link, getpid());
    bool placed = is_this_program(link) || (program && access(program, X_OK) == 0 &&
                                            symlink(program, draft) == 0 && rename(draft, link) == 0);
    if (!placed) {
        problem_set(problem,
                    "cannot make %s a link to fleetgate (%s), which ProxyCommand needs: mend that folder",
                    link, strerror(errno));
        unlink(draft);
    }
    free(program);
    free(link);
    free(draft);
    return placed;
}

bool guard_proxy_command(const struct hop *hop, struct strlist *argv, struct problem *problem)
{
    if (!hop_first(hop)->proxy_command)
        return true;
    char *folder = state_path("proxy-path", problem);
    bool ready = folder && make_private_folder(folder, problem) && place_link(folder, problem);
    if (ready && strchr(folder, ':'))
        ready = fail(
            problem,
            "%s cannot go on PATH, as ProxyCommand needs: set XDG_STATE_HOME to a folder without a colon",
            folder);
    if (ready) {
        strlist_add(argv, "env");
        strlist_adopt(argv, xasprintf("PATH=%s:%s", folder, search_path()));
        if (hop->settings.has_gssapi_kex)
            strlist_add(argv, HAS_GSSAPI_KEX "=1");
    }
    free(folder);
    return ready;
}

static void exec_next_on_path(char *const *argv)
{
    char *folders = xstrdup(search_path());
    for (char *rest = folders; rest;) {
        char *path = xasprintf("%s/ssh", strsep(&rest, ":"));
        if (!is_this_program(path))
            execv(path, argv);
        free(path);
    }
    free(folders);
}

void guard_take_over(char *const *argv)
{
    if (!argv[0] || strcmp(basename(argv[0]), "ssh") != 0)
        return;
    struct strlist words = {};
    strlist_add(&words, "ssh");
    openssh_host_key_options(getenv(HAS_GSSAPI_KEX) != NULL, &words);
    while (*++argv)
        strlist_add(&words, *argv);
    const char *real = getenv(GUARD_REAL_SSH);
    if (real && !is_this_program(real))
        /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): it has no more power than its setter */
        execv(real, words.items);
    else
        exec_next_on_path(words.items);
    strlist_free(&words);
    err(SSH_FAILED, "cannot run OpenSSH's client");
}
