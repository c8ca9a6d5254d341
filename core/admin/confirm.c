#include "core/admin/confirm.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/console/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <termios.h>
#include <unistd.h>

#define ALONE_MS 50
#define ANSWER_SECONDS 120

static bool say(int tty, const char *text)
{
    return write_all(tty, text, strlen(text));
}

struct tty {
    int fd;
    struct termios before;
};

/* Without ISIG, Ctrl-C is one more way to say no, and the terminal is restored. */
static bool tty_open(struct tty *tty, bool whole_lines, struct problem *problem)
{
    tty->fd = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
    if (tty->fd >= 0 && tcgetattr(tty->fd, &tty->before) == 0) {
        struct termios keys = tty->before;
        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
        keys.c_lflag |= whole_lines ? ICANON : 0;
        keys.c_cc[VEOL] = keys.c_cc[VINTR];
        keys.c_cc[VEOL2] = '\033';
        keys.c_cc[VMIN] = 0;
        keys.c_cc[VTIME] = 0;
        if (tcsetattr(tty->fd, TCSAFLUSH, &keys) == 0)
            return true;
    }
    problem_set(
        problem,
        "this needs an answer on a terminal, and /dev/tty cannot be used (%s); run it in a terminal of its own",
        strerror(errno));
    if (tty->fd >= 0)
        close(tty->fd);
    return false;
}

static void tty_close(struct tty *tty)
{
    tcsetattr(tty->fd, TCSAFLUSH, &tty->before);
    close(tty->fd);
}

static bool await_input(int tty, struct problem *problem)
{
    return poll(&(struct pollfd){.fd = tty, .events = POLLIN}, 1, ANSWER_SECONDS * 1000) > 0 ||
           fail(problem, "no answer in %d s", ANSWER_SECONDS);
}

/* Takes y alone, or with the Enter that habit adds, but not as the start of pasted text. */
static bool read_yes(int tty, struct problem *problem)
{
    static const char *const yes[] = {"y", "y\n", "y\r", "y\r\n", NULL};
    char keys[16] = "";
    if (!await_input(tty, problem))
        return false;
    poll(NULL, 0, ALONE_MS);
    return (read(tty, keys, sizeof(keys) - 1) > 0 && is_one_of(keys, yes)) || fail(problem, "cancelled");
}

static bool ask(int tty, const char *plan, struct problem *problem)
{
    struct buf text = {};
    text_escape_lines(&text, "", plan);
    bool shown = say(tty, buf_text(&text));
    buf_free(&text);
    poll(NULL, 0, KEY_SETTLE_MS); /* keys that are already on their way arrive meanwhile */
    if (!shown || tcflush(tty, TCIFLUSH) != 0 || !say(tty, "\n[y] go ahead   [n] cancel "))
        return fail(problem, "cannot ask on the terminal: %s", strerror(errno));
    bool agreed = read_yes(tty, problem);
    say(tty, agreed ? " yes\n" : " no\n");
    return agreed;
}

bool confirm(const char *plan, struct problem *problem)
{
    struct tty tty;
    bool agreed = tty_open(&tty, false, problem);
    if (agreed) {
        agreed = ask(tty.fd, plan, problem);
        tty_close(&tty);
    }
    return agreed || fail(problem, "%s; nothing was changed", problem->text);
}

static bool read_password(int tty, struct secret *password, struct problem *problem)
{
    if (!await_input(tty, problem))
        return false;
    ssize_t length = read(tty, password->data, SECRET_LIMIT);
    if (length < 2 || password->data[length - 1] != '\n')
        return fail(problem, "no password was given");
    password->len = (size_t)length - 1;
    password->data[password->len] = '\0';
    return true;
}

struct secret *ask_password(const char *question, struct problem *problem)
{
    struct tty tty;
    if (!tty_open(&tty, true, problem))
        return NULL;
    prctl(PR_SET_DUMPABLE, 0);
    struct secret *password = secret_new();
    bool given = password && say(tty.fd, question)
                     ? read_password(tty.fd, password, problem)
                     : fail(problem, "cannot ask for a password: %s", strerror(errno));
    say(tty.fd, "\n");
    tty_close(&tty);
    if (given)
        return password;
    secret_free(password);
    return NULL;
}
