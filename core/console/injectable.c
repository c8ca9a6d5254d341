#include "core/console/injectable.h"

#include "core/base/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MOST_ANCESTORS 256

static bool is_set(const struct buf *environment, const char *name)
{
    size_t length = strlen(name);
    for (size_t at = 0; at < environment->len; at += strlen(environment->data + at) + 1) {
        const char *entry = environment->data + at;
        if (strncmp(entry, name, length) == 0 && entry[length] == '=' && entry[length + 1] != '\0')
            return true;
    }
    return false;
}

static const char *sign_in_environment(const struct buf *environment)
{
    /* Each names a socket that takes keys from any program of the account. */
    static const char *const variables[][2] = {
        {"TMUX", "tmux"},     {"STY", "screen"},
        {"ZELLIJ", "zellij"}, {"WEZTERM_UNIX_SOCKET", "WezTerm"},
        {"NVIM", "Neovim"},   {"KITTY_LISTEN_ON", "kitty"},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (is_set(environment, variables[i][0]))
            return variables[i][1];
    /* Under Wayland, DISPLAY reaches only X11 programs, and a terminal that is one sets WINDOWID. */
    bool on_wayland = is_set(environment, "WAYLAND_DISPLAY") && !is_set(environment, "WINDOWID");
    return is_set(environment, "DISPLAY") && !on_wayland ? "X11" : NULL;
}

static const char *sign_in_name(const char *name)
{
    static const char *const programs[][2] = {
        {"tmux", "tmux"},     {"screen", "screen"}, {"zellij", "zellij"}, {"dtach", "dtach"},
        {"abduco", "abduco"}, {"xterm", "X11"},     {"urxvt", "X11"},
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        size_t length = strlen(programs[i][0]);
        if (strncasecmp(name, programs[i][0], length) == 0 && strchr("\n:-", name[length]))
            return programs[i][1];
    }
    return NULL;
}

static void read_about(long pid, const char *file, struct buf *out)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%ld/%s", pid, file);
    buf_truncate(out, 0);
    if (!read_file(path, 4 * MIB, out))
        buf_truncate(out, 0);
}

static const char *field(const struct buf *status, const char *heading)
{
    const char *found = strstr(buf_text(status), heading);
    return found ? found + strlen(heading) : "";
}

const char *injectable_through(void)
{
    struct buf text = {};
    for (char **entry = environ; *entry; entry++)
        buf_add(&text, *entry, strlen(*entry) + 1);
    const char *sign = sign_in_environment(&text);
    /* Variables can be unset, but the ancestors still tell. */
    long pid = getppid();
    for (int i = 0; !sign && pid > 0 && i < MOST_ANCESTORS; i++) {
        read_about(pid, "status", &text);
        long parent = strtol(field(&text, "\nPPid:\t"), NULL, 10);
        if (getuid() == 0 || strtoul(field(&text, "\nUid:\t"), NULL, 10) == getuid()) {
            sign = sign_in_name(field(&text, "Name:\t"));
            read_about(pid, "environ", &text);
            sign = sign ? sign : sign_in_environment(&text);
        }
        pid = parent;
    }
    buf_free(&text);
    return sign;
}
