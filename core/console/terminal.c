#include "core/console/terminal.h"

#include "core/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DRAIN_MS 200
#define MODES_ON "\033[?2004h\033[?25l" /* pastes are bracketed; no cursor */
#define MODES_OFF "\033[?2004l\033[?7h\033[?25h"

/* The only way for a signal handler to find the terminal. */
static struct {
    struct terminal *volatile terminal;
    pid_t owner;
    struct sigaction before[NSIG];
    char stack[64 * KIB];
} rescue;

/* Safe in a signal handler. */
static void release(const struct terminal *terminal)
{
    /* Half a password must not reach the shell. */
    tcflush(terminal->fd, TCIFLUSH);
    tcsetattr(terminal->fd, TCSANOW, &terminal->original);
    ioctl(terminal->fd, TIOCNXCL);
    [[maybe_unused]] ssize_t written = write(terminal->fd, MODES_OFF, sizeof(MODES_OFF) - 1);
}

static void release_at_exit(void)
{
    struct terminal *terminal = rescue.terminal;
    if (!terminal || getpid() != rescue.owner)
        return;
    rescue.terminal = NULL;
    /* The row with the keys goes, since nothing reads them any more. */
    static const char erase_row[] = "\030\r\033[2K";
    [[maybe_unused]] ssize_t written = write(terminal->fd, erase_row, sizeof(erase_row) - 1);
    release(terminal);
}

static void on_fatal_signal(int number, siginfo_t *info, void *)
{
    release_at_exit();
    sigaction(number, &rescue.before[number], NULL);
    /* A real fault comes again by itself, with the details that a sanitizer wants. */
    if (number != SIGSEGV || info->si_code <= 0)
        raise(number);
}

static bool ends_the_process(int number)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (number == harmless[i])
            return false;
    return true;
}

static void guard_exits(struct terminal *terminal)
{
    rescue.terminal = terminal;
    if (rescue.owner == getpid())
        return;
    rescue.owner = getpid();
    atexit(release_at_exit);
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = rescue.stack, .ss_size = sizeof(rescue.stack)}, NULL);
    struct sigaction action = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction *before = &rescue.before[number];
        if (ends_the_process(number) && sigaction(number, NULL, before) == 0 && before->sa_handler != SIG_IGN)
            sigaction(number, &action, NULL);
    }
}

static int open_tty(void)
{
    const int flags = O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int fd = open("/dev/tty", flags);
    if (fd >= 0 || errno != EBUSY)
        return fd;
    /* A console that got SIGKILL left it exclusive. The job in the foreground may take it over. */
    for (int inherited = STDIN_FILENO; inherited <= STDERR_FILENO; inherited++)
        if (tcgetpgrp(inherited) == getpgrp())
            ioctl(inherited, TIOCNXCL);
    return open("/dev/tty", flags);
}

static bool locale_is_utf8(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    if (!locale)
        return false;
    bool utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    freelocale(locale);
    return utf8;
}

bool terminal_claim(struct terminal *terminal)
{
    struct termios raw = terminal->original;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ECHONL | IEXTEN);
    raw.c_iflag &= ~(tcflag_t)(ICRNL | INLCR | IGNCR | ISTRIP);
    raw.c_cc[VINTR] = _POSIX_VDISABLE; /* at a password, Ctrl-C only cancels */
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    buf_puts(&terminal->output, MODES_ON);
    return tcsetattr(terminal->fd, TCSANOW, &raw) == 0 && ioctl(terminal->fd, TIOCEXCL) == 0 &&
           tcflush(terminal->fd, TCIFLUSH) == 0;
}

bool terminal_open(struct terminal *terminal, struct problem *problem)
{
    const char *no_colour = getenv("NO_COLOR");
    *terminal = (struct terminal){
        .look = {.colour = !no_colour || no_colour[0] == '\0', .utf8 = locale_is_utf8()},
        .fd = open_tty(),
    };
    if (terminal->fd < 0)
        return fail(problem,
                    "the console needs a terminal, but /dev/tty cannot be opened: %s. Start fleetgate in a "
                    "terminal window of its own, or over ssh -t",
                    strerror(errno));
    if (tcgetattr(terminal->fd, &terminal->original) != 0 || !terminal_claim(terminal)) {
        problem_set(problem, "cannot take over the terminal: %s. Start fleetgate in the foreground",
                    strerror(errno));
        close(terminal->fd);
        buf_free(&terminal->output);
        return false;
    }
    guard_exits(terminal);
    terminal_measure(terminal);
    return true;
}

/* Flushes with a short wait, in the moment before an exit or a stop. */
static void drain(struct terminal *terminal)
{
    int64_t deadline = now_ms() + DRAIN_MS;
    while (terminal_flush(terminal) && terminal->output.len > 0 && now_ms() < deadline)
        poll(&(struct pollfd){.fd = terminal->fd, .events = POLLOUT}, 1, DRAIN_MS / 10);
}

void terminal_close(struct terminal *terminal)
{
    drain(terminal);
    rescue.terminal = NULL;
    release(terminal);
    close(terminal->fd);
    buf_free(&terminal->output);
}

void terminal_suspend(struct terminal *terminal)
{
    drain(terminal);
    release(terminal);
    struct sigaction ours;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
}

bool terminal_measure(struct terminal *terminal)
{
    struct winsize size = {};
    if (ioctl(terminal->fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
        size = (struct winsize){.ws_col = 80, .ws_row = 24};
    bool changed = size.ws_col != terminal->look.columns || size.ws_row != terminal->look.rows;
    terminal->look.columns = size.ws_col;
    terminal->look.rows = size.ws_row;
    return changed;
}

bool terminal_flush(struct terminal *terminal)
{
    struct buf *output = &terminal->output;
    if (output->len == 0)
        return true;
    ssize_t written = write(terminal->fd, output->data, output->len);
    if (written < 0)
        return errno == EAGAIN || errno == EINTR;
    buf_drop_front(output, (size_t)written);
    return true;
}
