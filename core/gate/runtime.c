#include "core/gate/runtime.h"

#include "core/gate/programs.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void learn_user(char user[NAME_SIZE])
{
    const char *login = getenv("LOGNAME");
    if (login && login[0])
        snprintf(user, NAME_SIZE, "%s", login);
    else
        snprintf(user, NAME_SIZE, "#%u", (unsigned)getuid());
    FILE *accounts = fopen("/etc/passwd", "re");
    if (!accounts)
        return;
    const struct passwd *account = NULL;
    while ((account = fgetpwent(accounts)) && account->pw_uid != getuid())
        continue;
    if (account)
        snprintf(user, NAME_SIZE, "%s", account->pw_name);
    fclose(accounts);
}

void runtime_learn_account(struct runtime *runtime)
{
    static const char *const inherited[] = {"HOME", "SHELL", "XDG_RUNTIME_DIR"};
    learn_user(runtime->user);
    strlist_add(&runtime->environment, "PATH=" SYSTEM_PATH);
    strlist_add(&runtime->environment, "LANG=C.UTF-8");
    strlist_adopt(&runtime->environment, xasprintf("USER=%s", runtime->user));
    strlist_adopt(&runtime->environment, xasprintf("LOGNAME=%s", runtime->user));
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        const char *value = getenv(inherited[i]);
        if (value)
            strlist_adopt(&runtime->environment, xasprintf("%s=%s", inherited[i], value));
    }
}
