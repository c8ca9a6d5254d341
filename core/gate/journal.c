#include "core/gate/journal.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/gate/sockets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#define LINE_LIMIT (2 * KIB)
#define MOST_WAITING 128
#define RETRY_MS 200

struct journal {
    int fd;
    pid_t pid;
    struct event *turn;
    struct strlist waiting;
    size_t dropped;
};

static void add_line(struct journal *journal, const char *text)
{
    struct buf line = {};
    buf_printf(&line, "<%d>fleetgated[%d]: ", LOG_AUTHPRIV | LOG_INFO, (int)journal->pid);
    text_escape(&line, text, text_cut(text, strlen(text), LINE_LIMIT));
    strlist_adopt(&journal->waiting, buf_take(&line));
}

/* Not syslog(3), which waits for a daemon that has stalled. */
void journal_flush(struct journal *journal)
{
    struct unix_address log = path_address("/dev/log");
    struct strlist lines = journal->waiting;
    journal->waiting = (struct strlist){};
    for (size_t i = 0; i < lines.count; i++)
        if (journal->waiting.count > 0 || (sendto(journal->fd, lines.items[i], strlen(lines.items[i]), 0,
                                                  (struct sockaddr *)&log.name, log.length) < 0 &&
                                           errno == EAGAIN))
            strlist_add(&journal->waiting, lines.items[i]);
    strlist_free(&lines);
    if (journal->waiting.count == 0 && journal->dropped > 0) {
        char *note = xasprintf("%zu lines were dropped while the log did not keep up", journal->dropped);
        add_line(journal, note);
        free(note);
        journal->dropped = 0;
    }
    if (journal->waiting.count > 0)
        timer_start(journal->turn, RETRY_MS);
}

static void on_turn(evutil_socket_t, short, void *journal)
{
    journal_flush(journal);
}

void journal_write(struct journal *journal, const char *token, const char *format, ...)
{
    if (journal->waiting.count >= MOST_WAITING)
        journal_flush(journal);
    if (journal->waiting.count >= MOST_WAITING) {
        journal->dropped++;
        return;
    }
    struct buf text = {};
    va_list arguments;
    va_start(arguments, format);
    buf_printf(&text, "job=%.8s ", token); /* too little of it to attach with */
    buf_vprintf(&text, format, arguments);
    /* NOLINTNEXTLINE(clang-analyzer-security.VAList): it does not know C23's va_start */
    va_end(arguments);
    if (journal->waiting.count == 0)
        event_active(journal->turn, 0, 0);
    add_line(journal, text.data);
    buf_free(&text);
}

struct journal *journal_new(struct event_base *base)
{
    struct journal *journal = xcalloc(1, sizeof(*journal));
    journal->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    journal->pid = getpid();
    journal->turn = allocated(evtimer_new(base, on_turn, journal));
    return journal;
}

void journal_free(struct journal *journal)
{
    journal_flush(journal);
    strlist_free(&journal->waiting);
    event_free(journal->turn);
    close(journal->fd);
    free(journal);
}
