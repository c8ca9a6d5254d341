/* The console on the event loop. Every event leads to one turn: read keys, end prompts, draw. */
#include "core/console/injectable.h"
#include "core/console/render.h"
#include "core/console/state.h"

#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define BATCH_MS 40
#define BATCH_ROWS 256
#define BATCH_ROWS_AT_PROMPT 8
#define BELL_PAUSE_MS 1000
#define BELL "\a\033]9;fleetgate: a prompt waits for you\a"
#define LOOK_UP_US 5000 /* how long ordinary events may run before the loop looks for urgent ones */

enum priority {
    URGENT,
    ORDINARY,
};

void console_wake(struct console *console, int64_t at)
{
    if (at >= console->wake_at)
        return;
    console->wake_at = at;
    timer_start(console->timer, at - now_ms());
}

void console_redraw_page(struct console *console)
{
    console->view.page_drawn_at = NEVER;
    console->page_is_stale = true;
    console->page_is_underway = false;
    console->hint_until = 0;
}

static void free_status(struct console_status *status)
{
    strlist_free(&status->grants);
    strlist_free(&status->linking);
    strlist_free(&status->running);
}

void console_refresh_status(struct console *console)
{
    console->status_is_stale = false;
    free_status(&console->status);
    console->handler.describe(console->arg, &console->status);
}

/* After a resize or a stop, the prompt must be wrapped and drawn anew. */
static void lose_layout(struct console *console)
{
    console->needs_layout = true;
    console_redraw_page(console);
}

static void flush(struct console *console)
{
    int64_t now = now_ms();
    console->gone |= !terminal_flush(&console->terminal);
    if (console->terminal.output.len > 0) {
        if (!console->gone)
            event_add(console->writable, NULL);
        return;
    }
    struct view *view = &console->view;
    if (console->page_is_underway && console->current) {
        if (view->first_drawn_at == NEVER) {
            view->first_drawn_at = now;
            console->current->deadline = now + PROMPT_MS;
        }
        view->page_drawn_at = now;
        pager_drawn(&view->pager);
    }
    console->page_is_underway = false;
}

/* Help goes into the history, unless the prompt leaves no room to see it there. */
static void add_help(struct console *console, struct sheet *lines)
{
    struct sheet help = {.look = lines->look};
    render_help(&help);
    if (console->current && help.count + console->screen.panel.count > lines->look.rows) {
        console->view.mode = view_takes_text(&console->view) ? console->view.mode : VIEW_HELP;
        console_redraw_page(console);
    } else {
        for (size_t i = 0; i < help.count; i++)
            sheet_add_row(lines, sheet_row(&help, i));
    }
    sheet_free(&help);
    console->wants_help = false;
}

static struct sheet compose_panel(struct console *console, int64_t now)
{
    struct view *view = &console->view;
    const struct look *look = &console->terminal.look;
    if (console->current && (console->needs_layout || view->pager.sheet.count == 0))
        view_lay_out(view, look, console->injectable_through != NULL);
    console->needs_layout = false;
    int64_t left = console->current ? MIN(console->current->deadline - now, PROMPT_MS) : 0;
    struct surroundings around = {
        .injectable_through = console->injectable_through,
        .status = &console->status,
        .waiting = prompts_waiting(console),
        .seconds_left = (int)((left + 999) / 1000),
        .key_came_too_soon = now < console->hint_until,
    };
    return view_panel(view, look, &around);
}

static void draw(struct console *console, int64_t now)
{
    struct buf *out = &console->terminal.output;
    struct sheet lines = {.look = console->terminal.look};
    bool batch_is_due = now >= console->batch_at || console->page_is_stale;
    if (batch_is_due && console->status_is_stale)
        console_refresh_status(console);
    if (console->wants_help)
        add_help(console, &lines);
    struct sheet panel = compose_panel(console, now);
    if (console->screen_is_lost) {
        screen_clear(&console->screen, out);
        history_replay(&console->history, &lines, lines.look.rows - panel.count);
        console->screen_is_lost = false;
    }
    if (batch_is_due) {
        bool is_reading = console->current && !console->page_is_stale;
        history_take(&console->history, &lines,
                     lines.count + (is_reading ? BATCH_ROWS_AT_PROMPT : BATCH_ROWS));
        console->batch_at = now + BATCH_MS;
    }
    /* A bell that is too close to the last waits for a later tick of the countdown. */
    console->wants_bell &= console->current != NULL;
    if (console->wants_bell && now - console->rang_at >= BELL_PAUSE_MS) {
        buf_puts(out, BELL);
        console->rang_at = now;
        console->wants_bell = false;
    }
    screen_update(&console->screen, out, &lines, panel, console->page_is_stale);
    sheet_free(&lines);
    if (console->page_is_stale && console->current && view_fits(&console->terminal.look)) {
        console->page_is_underway = console->view.mode != VIEW_HELP;
        console->current->was_shown = true;
    }
    console->page_is_stale = false;
}

static int64_t next_turn(const struct console *console, int64_t now)
{
    int64_t at = MIN(keyboard_due(&console->keyboard), prompts_next_deadline(console));
    if (console->terminal.output.len > 0)
        return at;
    if (console->page_is_stale)
        return now;
    if (history_has_news(&console->history) || console->status_is_stale)
        at = MIN(at, console->batch_at);
    if (!console->current)
        return at;
    /* The key rule wants to know that the input was empty some time after each drawing. */
    const int64_t drawings[] = {console->view.first_drawn_at, console->view.page_drawn_at};
    for (size_t i = 0; i < COUNT_OF(drawings); i++)
        if (drawings[i] != NEVER && console->input_empty_at < drawings[i] + KEY_FRESH_MS)
            at = MIN(at, drawings[i] + KEY_FRESH_MS);
    return MIN(at, now + (console->current->deadline - now - 1) % 1000 + 1);
}

static void take_turn(struct console *console)
{
    console->wake_at = 0; /* this turn sets the timer when it ends */
    if (terminal_measure(&console->terminal)) {
        console->screen_is_lost = true;
        lose_layout(console);
    }
    /* Before the keys, so that a key cannot answer a prompt whose time ran out while the machine slept. */
    prompts_advance(console, now_ms());
    input_read(console);
    prompts_advance(console, now_ms());
    flush(console);
    /* Nothing is added while the terminal is stalled, which bounds the output. */
    if (console->terminal.output.len == 0 && !console->quitting) {
        draw(console, now_ms());
        flush(console);
    }
    console->wake_at = NEVER;
    event_del(console->timer);
    if (console->gone) {
        event_del(console->readable);
        event_del(console->writable);
    } else {
        console_wake(console, TAILQ_EMPTY(&console->ended) ? next_turn(console, now_ms()) : 0);
    }
    if (console->quitting || console->gone) {
        console->quitting = false;
        console->handler.on_quit(console->arg);
    }
}

static void on_event(evutil_socket_t, short, void *console)
{
    take_turn(console);
}

static void on_signal(evutil_socket_t number, short, void *arg)
{
    struct console *console = arg;
    if (number == SIGTSTP) {
        screen_erase_panel(&console->screen, &console->terminal.output);
        terminal_suspend(&console->terminal);
        /* The shell's lines stay, and the panel starts below them. */
        console->resumed_at = now_ms();
    } else if (number == SIGCONT && now_ms() - console->resumed_at > KEY_SETTLE_MS) {
        console->screen_is_lost = true;
    }
    if (number == SIGTSTP || number == SIGCONT) {
        console->gone |= !terminal_claim(&console->terminal);
        keyboard_forget(&console->keyboard);
        lose_layout(console);
    } else if (number != SIGWINCH) {
        console->quitting = true;
    }
    take_turn(console);
}

static bool has_own_account(const char *client_user)
{
    const struct passwd *account = client_user ? getpwnam(client_user) : NULL;
    return client_user && (!account || account->pw_uid != getuid());
}

struct event_base *console_loop_new(void)
{
    struct event_config *config = allocated(event_config_new());
    event_config_set_max_dispatch_interval(config, &(struct timeval){.tv_usec = LOOK_UP_US}, -1, ORDINARY);
    struct event_base *base = allocated(event_base_new_with_config(config));
    event_config_free(config);
    /* A new event gets half this number. */
    event_base_priority_init(base, 2 * ORDINARY);
    return base;
}

static struct event *urgent(struct event *event)
{
    event_priority_set(allocated(event), URGENT);
    return event;
}

static void watch(struct console *console, struct event_base *base)
{
    static const int signals[CONSOLE_SIGNALS] = {SIGINT,   SIGTERM, SIGHUP, SIGQUIT,
                                                 SIGWINCH, SIGTSTP, SIGCONT};
    int fd = console->terminal.fd;
    console->readable = urgent(event_new(base, fd, EV_READ | EV_PERSIST, on_event, console));
    console->writable = urgent(event_new(base, fd, EV_WRITE, on_event, console));
    console->timer = urgent(evtimer_new(base, on_event, console));
    event_add(console->readable, NULL);
    for (size_t i = 0; i < CONSOLE_SIGNALS; i++) {
        console->signals[i] = urgent(evsignal_new(base, signals[i], on_signal, console));
        event_add(console->signals[i], NULL);
    }
}

struct console *console_open(struct event_base *base, const struct console_options *options,
                             const struct console_handler *handler, void *arg, struct problem *problem)
{
    const char *through = has_own_account(options->client_user) ? NULL : injectable_through();
    if (through && !options->allow_injectable_tty) {
        problem_set(problem,
                    "this terminal is under %s,\n"
                    "so any program of your account, an agent included, can press its keys. You can:\n"
                    "  - give the agent its own account, and start with --client USER (recommended)\n"
                    "  - use a terminal outside %s, such as a text console or an SSH login\n"
                    "  - accept the risk, with --allow-injectable-tty",
                    through, through);
        return NULL;
    }
    if (prctl(PR_SET_DUMPABLE, 0) != 0) {
        problem_set(problem, "cannot keep other processes out of the console's memory: %s", strerror(errno));
        return NULL;
    }
    struct console *console = xcalloc(1, sizeof(*console));
    if (!terminal_open(&console->terminal, problem)) {
        free(console);
        return NULL;
    }
    console->handler = *handler;
    console->arg = arg;
    console->injectable_through = through;
    console->wake_at = NEVER;
    TAILQ_INIT(&console->urgent);
    TAILQ_INIT(&console->waiting);
    TAILQ_INIT(&console->ended);
    history_init(&console->history);
    watch(console, base);
    return console;
}

void console_ready(struct console *console, const char *socket)
{
    char *words = xasprintf("for requests on %s", socket);
    history_add(&console->history, &(struct history_line){.label = "ready", .words = words, .vital = true});
    free(words);
    console_wake(console, 0);
}

void console_close(struct console *console)
{
    if (!console)
        return;
    prompts_free(console);
    struct sheet lines = {.look = console->terminal.look};
    history_take(&console->history, &lines, BATCH_ROWS);
    screen_update(&console->screen, &console->terminal.output, &lines, (struct sheet){}, true);
    sheet_free(&lines);
    event_free(console->readable);
    event_free(console->writable);
    event_free(console->timer);
    terminal_close(&console->terminal);
    for (size_t i = 0; i < CONSOLE_SIGNALS; i++)
        event_free(console->signals[i]);
    history_free(&console->history);
    free_status(&console->status);
    free(console);
}

/* Never at once: the command that brought the news should not wait for the terminal. */
static void wake_for_batch(struct console *console)
{
    console_wake(console, now_ms() + BATCH_MS);
}

void console_log(struct console *console, enum tone tone, const char *words, const char *detail)
{
    enum style style = tone == TONE_GOOD ? STYLE_GOOD : tone == TONE_BAD ? STYLE_BAD : STYLE_PLAIN;
    history_add(&console->history, &(struct history_line){.style = style, .words = words, .detail = detail});
    wake_for_batch(console);
}

void console_log_unattended(struct console *console, const struct asker *asker, const struct request *request,
                            const char *hosts)
{
    struct summary summary = {};
    buf_puts(&summary.words, "unattended: ");
    summarize_request(&summary, asker, request, "", hosts);
    console_log(console, TONE_PLAIN, summary.words.data, summary.command.data);
    summary_free(&summary);
}

void console_status_changed(struct console *console)
{
    console->status_is_stale = true;
    wake_for_batch(console);
}
