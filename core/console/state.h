/* The console's state, shared by console.c (the loop), prompts.c (their lives) and input.c (the keys). */
#pragma once

#include "core/console/history.h"
#include "core/console/queue.h"
#include "core/console/screen.h"
#include "core/console/terminal.h"
#include "core/console/view.h"

#define PROMPT_MS 60000
#define QUEUED_MS 600000
#define DISCARD_MS 2000
#define CONSOLE_SIGNALS 7

TAILQ_HEAD(prompts, prompt);

struct prompt {
    TAILQ_ENTRY(prompt) link;
    struct prompts *list; /* NULL while it is on screen */
    struct subject subject;
    struct origin origin;
    int64_t deadline;
    bool was_shown;
    prompt_done *done;
    void *arg;
    struct prompt_reply reply;
    char *message;
};

struct console {
    struct console_handler handler;
    void *arg;
    const char *injectable_through;

    struct terminal terminal;
    struct event *readable;
    struct event *writable;
    struct event *timer;
    struct event *signals[CONSOLE_SIGNALS];
    int64_t wake_at;
    bool quitting;
    bool gone; /* the terminal is */

    struct prompt *current;
    struct prompts urgent;  /* passwords, the offer to kill, and a prompt that one of them pushed aside */
    struct prompts waiting; /* requests and installs, in order of arrival */
    struct prompts ended;   /* until the loop calls `done` */
    struct past_turns turns;
    bool next_needs_space;

    struct view view;
    struct screen screen;
    struct history history;
    struct console_status status;
    bool status_is_stale;
    bool page_is_stale;    /* the panel must be written afresh */
    bool page_is_underway; /* it is in the terminal's output */
    bool screen_is_lost;
    bool needs_layout;
    int64_t resumed_at;
    bool wants_bell;
    bool wants_help;
    int64_t rang_at;
    int64_t batch_at; /* the next batch of lines is due */
    int64_t hint_until;

    struct keyboard keyboard;
    int64_t input_empty_at;
    unsigned char key_before_secret;
    int64_t text_delay;    /* between the drawing of a password prompt and its first byte */
    int64_t discard_until; /* the rest of a text whose prompt went away */
};

/* console.c */
void console_wake(struct console *console, int64_t at);
/* What the panel shows has changed, so no key approves until that has been on screen for a while. */
void console_redraw_page(struct console *console);
void console_refresh_status(struct console *console);

/* prompts.c */
/* A line of history that no flood can crowd out. */
void prompts_note(struct console *console, enum style style, const char *words, const char *detail);
void prompts_end(struct console *console, struct prompt *prompt, struct prompt_reply reply);
/* Ends what is overdue, calls back for all that has ended, and puts the next prompt on screen. */
void prompts_advance(struct console *console, int64_t now);
int64_t prompts_next_deadline(const struct console *console);
size_t prompts_waiting(const struct console *console);
/* The key x. */
void prompts_stop(struct console *console);
/* False if there is no locked memory for the text; the prompt has then been denied. */
bool prompts_take_text(struct console *console, enum view_mode mode);
void prompts_free(struct console *console);

/* input.c */
void input_read(struct console *console);
