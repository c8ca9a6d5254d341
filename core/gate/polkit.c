#include "core/gate/polkit.h"

#include "core/base/files.h"
#include "core/gate/descriptors.h"
#include "core/gate/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define SCREEN_LIMIT (16 * KIB)
#define IDENTITY_LINE "Authenticating as: "

struct polkit_agent {
    struct runtime *runtime;
    pid_t pid;
    int terminal;
    int registered;    /* the agent closes the other end */
    struct buf screen; /* since the last question */
    char identity[NAME_SIZE / 2];
};

static void on_agent_ended(void *arg, const struct child_end *)
{
    ((struct polkit_agent *)arg)->pid = 0;
}

static bool spawn_agent(struct polkit_agent *agent, const char *path, int notify_fd)
{
    char terminal[64];
    if (agent->terminal < 0 || unlockpt(agent->terminal) != 0 ||
        ptsname_r(agent->terminal, terminal, sizeof(terminal)) != 0)
        return false;
    char subject[16];
    snprintf(subject, sizeof(subject), "%d", (int)getpid());
    const char *const argv[] = {"pkttyagent", "--process", subject, "--notify-fd", "3", NULL};
    struct child_spec spec = {
        .path = path,
        .argv = (char *const *)argv,
        .environment = agent->runtime->environment.items,
        .fds[3] = notify_fd,
        .own_session = true,
        .terminal = terminal,
        .ended = on_agent_ended,
        .arg = agent,
    };
    struct spawn_failure failure;
    agent->pid = child_spawn(agent->runtime->children, &spec, &failure);
    errno = failure.error;
    return agent->pid != 0;
}

struct polkit_agent *polkit_agent_start(struct runtime *runtime, struct problem *problem)
{
    char *path = program_find("pkttyagent");
    struct polkit_agent *agent = xcalloc(1, sizeof(*agent));
    agent->runtime = runtime;
    agent->terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    int notify[2] = {0, 0};
    bool started = path && pipe2(notify, O_CLOEXEC) == 0 && spawn_agent(agent, path, notify[1]);
    if (!started)
        problem_set(problem, "polkit wants a password, and its agent pkttyagent cannot start: %s",
                    path ? strerror(errno) : "it is not installed");
    agent->registered = notify[0];
    close_slot(&notify[1]);
    free(path);
    if (started)
        return agent;
    polkit_agent_stop(agent);
    return NULL;
}

void polkit_agent_stop(struct polkit_agent *agent)
{
    if (!agent)
        return;
    if (agent->pid != 0) {
        kill(-agent->pid, SIGKILL);
        child_forget(agent->runtime->children, agent->pid);
    }
    close_slot(&agent->terminal);
    close_slot(&agent->registered);
    buf_free(&agent->screen);
    free(agent);
}

bool polkit_agent_is_ready(const struct polkit_agent *agent)
{
    return poll(&(struct pollfd){.fd = agent->registered, .events = POLLIN}, 1, 0) > 0;
}

/* The list has lines such as " 2.  Full Name (user)". Takes the login user if it is there, else the first. */
static void choose_identity(struct polkit_agent *agent)
{
    char *plain = xasprintf(".  %s\r", agent->runtime->user);
    char *named = xasprintf("(%s)\r", agent->runtime->user);
    const char *line = strstr(agent->screen.data, plain);
    if (!line)
        line = strstr(agent->screen.data, named);
    while (line && line > agent->screen.data && line[-1] != '\n')
        line--;
    dprintf(agent->terminal, "%ld\n", line ? strtol(line, NULL, 10) : 1);
    snprintf(agent->identity, sizeof(agent->identity), "%.100s",
             line ? agent->runtime->user : "an administrator");
    free(plain);
    free(named);
}

static void ask(struct polkit_agent *agent, const char *prompt, struct login *login)
{
    const char *name = strstr(agent->screen.data, IDENTITY_LINE);
    if (name) {
        name += strlen(IDENTITY_LINE);
        snprintf(agent->identity, sizeof(agent->identity), "%.*s", (int)strcspn(name, "\r\n"), name);
    }
    bool is_password = strcmp(prompt, "Password: ") == 0;
    char *text = is_password ? xasprintf("[polkit] password for %s:", agent->identity) : xstrdup(prompt);
    login_question(login, text, is_password, fcntl(agent->terminal, F_DUPFD_CLOEXEC, 0));
    free(text);
}

void polkit_agent_relay(struct polkit_agent *agent, struct login *login)
{
    if (agent->screen.len < SCREEN_LIMIT)
        read_all(agent->terminal, SCREEN_LIMIT, &agent->screen);
    const char *line_end = strrchr(buf_text(&agent->screen), '\n');
    const char *prompt = line_end ? line_end + 1 : buf_text(&agent->screen);
    struct termios modes;
    if (prompt[0] == '\0' || tcgetattr(agent->terminal, &modes) != 0)
        return;
    /* The agent drops what was typed before it turned echo off. */
    if (!(modes.c_lflag & ECHO))
        ask(agent, prompt, login);
    else if (strstr(prompt, "Choose identity") && strstr(prompt, "): "))
        choose_identity(agent);
    else
        return;
    buf_truncate(&agent->screen, 0);
}
