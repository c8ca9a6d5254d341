#include "core/admin/confirm.h"

#include "core/base/files.h"
#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define SETTLE_MS 400 /* keys that are already on their way arrive within this */
#define ALONE_MS 50
#define ANSWER_SECONDS 120

void add_escaped_lines(struct buf *out, const char *indent, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        buf_puts(out, indent);
        text_escape(out, text, length);
        buf_putc(out, '\n');
        text += length + (text[length] == '\n');
    }
}

static bool say(int tty, const char *text)
{
    return write_all(tty, text, strlen(text));
}

/* Takes y alone, or with the Enter that habit adds, but not as the start of pasted text. */
static bool read_answer(int tty, struct problem *problem)
{
    static const char *const yes[] = {"y", "y\n", "y\r", "y\r\n", NULL};
    char keys[16] = "";
    if (poll(&(struct pollfd){.fd = tty, .events = POLLIN}, 1, ANSWER_SECONDS * 1000) <= 0)
        return fail(problem, "no answer in %d s; nothing was changed", ANSWER_SECONDS);
    poll(NULL, 0, ALONE_MS);
    if (read(tty, keys, sizeof(keys) - 1) <= 0 || !is_one_of(keys, yes))
        return fail(problem, "cancelled; nothing was changed");
    return true;
}

static bool ask(int tty, const char *plan, struct problem *problem)
{
    struct buf text = {0};
    add_escaped_lines(&text, "", plan);
    bool shown = say(tty, buf_text(&text));
    buf_free(&text);
    poll(NULL, 0, SETTLE_MS);
    if (!shown || tcflush(tty, TCIFLUSH) != 0 || !say(tty, "\n[y] go ahead   [n] cancel "))
        return fail(problem, "cannot ask on the terminal: %s; nothing was changed", strerror(errno));
    bool agreed = read_answer(tty, problem);
    say(tty, agreed ? " yes\n" : " no\n");
    return agreed;
}

bool confirm(const char *plan, struct problem *problem)
{
    struct termios before;
    int tty = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
    if (tty < 0)
        return fail(problem,
                    "this needs the key y on a terminal, and /dev/tty cannot be opened (%s); run it in a "
                    "terminal of its own. Nothing was changed",
                    strerror(errno));
    bool agreed = tcgetattr(tty, &before) == 0;
    if (agreed) {
        /* Without ISIG, Ctrl-C is one more way to say no, and the terminal is restored. */
        struct termios keys = before;
        keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
        keys.c_cc[VMIN] = 0;
        keys.c_cc[VTIME] = 0;
        tcsetattr(tty, TCSAFLUSH, &keys);
        agreed = ask(tty, plan, problem);
        tcsetattr(tty, TCSAFLUSH, &before);
    } else {
        problem_set(problem, "cannot use the terminal: %s; nothing was changed", strerror(errno));
    }
    close(tty);
    return agreed;
}
