/* The key handler: the only code that makes an approval (C2). */
#include "core/base/text.h"
#include "core/console/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HINT_MS 1500
#define MOST_READS 8 /* in one turn of the loop */
#define KEY_END_OF_INPUT 0x04
#define KEY_CLEAR 0x15
#define KEY_DELETE 0x7F

struct approval {
    enum approval_key key;
    struct secret *secret;
};

enum approval_key approval_key(const struct approval *approval)
{
    return approval->key;
}

bool approval_grants(const struct approval *approval, const struct offer *offer)
{
    return approval->key == APPROVED_WITH_GRANT && offer->eligible && !offer->privileged;
}

bool approval_answer(const struct approval *approval, const struct offer *offer, bool may_grant, uint32_t job,
                     struct evbuffer *output)
{
    if (approval->secret && !frame_write_secret(output, FRAME_SECRET, job, approval->secret))
        return false;
    struct answer answer = {.grant = may_grant && approval_grants(approval, offer)};
    memcpy(answer.challenge, offer->challenge, sizeof(answer.challenge));
    answer_write(output, job, &answer);
    return true;
}

void approval_free(struct approval *approval)
{
    if (approval)
        secret_free(approval->secret);
    free(approval);
}

static const char *key_name(unsigned char key)
{
    static const char *const names[] = {
        ['y'] = "y",
        ['a'] = "a",
        ['c'] = "c",
        ['n'] = "n",
        [KEY_ENTER] = "Enter",
        [KEY_ESCAPE] = "Esc",
        [KEY_INTERRUPT] = "Ctrl-C",
        [KEY_END_OF_INPUT] = "Ctrl-D",
    };
    return names[key];
}

static void deny(struct console *console, unsigned char key)
{
    struct prompt_reply reply = {PROMPT_DENIED, key_name(key),
                                 .no_secret = console->view.mode == VIEW_SECRET};
    prompts_end(console, console->current, reply);
}

/* Hands over what was typed, if anything was. */
static void accept_prompt(struct console *console, unsigned char key)
{
    struct prompt_reply reply = {.end = PROMPT_ACCEPTED, .key = key_name(key)};
    if (console->view.subject->kind == SUBJECT_REQUEST) {
        reply.approval = xcalloc(1, sizeof(*reply.approval));
        *reply.approval = (struct approval){(enum approval_key)key, console->view.typed};
    } else {
        reply.password = console->view.typed;
    }
    console->view.typed = NULL;
    prompts_end(console, console->current, reply);
}

static void restart_countdown(struct console *console)
{
    console->current->deadline = now_ms() + PROMPT_MS;
}

static void cut_text(struct secret *typed, size_t length)
{
    explicit_bzero(typed->data + length, typed->len - length);
    typed->len = length;
}

static void submit_text(struct console *console)
{
    struct view *view = &console->view;
    struct secret *typed = view->typed;
    while (typed->len > 0 && typed->data[typed->len - 1] == '\n')
        cut_text(typed, typed->len - 1);
    if (view->mode == VIEW_MESSAGE) {
        struct prompt_reply reply = {PROMPT_DENIED, "m", .message = typed->len > 0 ? typed->data : NULL};
        prompts_end(console, console->current, reply);
    } else if (typed->len == 0) {
        deny(console, KEY_ENTER);
    } else {
        accept_prompt(console, view->mode == VIEW_SECRET ? console->key_before_secret : KEY_ENTER);
    }
}

static void cancel_text(struct console *console, unsigned char key)
{
    struct view *view = &console->view;
    if (view->mode != VIEW_MESSAGE) {
        deny(console, key);
        return;
    }
    secret_free(view->typed);
    view->typed = NULL;
    view->typed_too_much = false;
    view->mode = VIEW_KEYS;
    console_redraw_page(console);
}

static void on_text(struct console *console, unsigned char byte, bool pasted, int64_t now)
{
    struct view *view = &console->view;
    struct secret *typed = view->typed;
    /* Type-ahead is no part of a password. A secret or message follows the operator's own key. */
    if (view->mode == VIEW_PASSWORD && now - console->text_delay < view->first_drawn_at)
        return;
    restart_countdown(console);
    byte = byte == '\r' ? '\n' : byte;
    if (pasted || byte == '\t' || (byte >= ' ' && byte != KEY_DELETE)) {
        view->typed_too_much |= byte != '\0' && !secret_add(typed, &byte, 1);
    } else if (byte == KEY_CLEAR) {
        cut_text(typed, 0);
        view->typed_too_much = false;
    } else if ((byte == KEY_DELETE || byte == '\b') && typed->len > 0) {
        cut_text(typed, text_cut(typed->data, typed->len, typed->len - 1));
    } else if (byte == KEY_INTERRUPT || (byte == KEY_END_OF_INPUT && typed->len == 0)) {
        cancel_text(console, byte);
    } else if (byte == '\n' && !view->typed_too_much) {
        submit_text(console);
    }
}

static void turn_page(struct console *console, unsigned char key)
{
    struct view *view = &console->view;
    if (view->needs_space)
        view->needs_space = console->next_needs_space = false;
    else if (key == ' ')
        pager_next(&view->pager);
    else
        pager_previous(&view->pager);
    restart_countdown(console);
    console_redraw_page(console);
}

static void on_prompt_key(struct console *console, const struct press *press)
{
    struct key_state state = view_key_state(&console->view);
    enum key_verdict verdict = key_rule(&state, press);
    console->hint_until = verdict == KEY_TOO_SOON ? now_ms() + HINT_MS : 0;
    if (verdict != KEY_COUNTS)
        return;
    switch (press->key) {
    case 'y':
    case 'a':
    case 'c':
        console->key_before_secret = press->key;
        if (!subject_takes_secret(console->view.subject))
            accept_prompt(console, press->key);
        else if (prompts_take_text(console, VIEW_SECRET))
            restart_countdown(console);
        break;
    case 'm':
        if (prompts_take_text(console, VIEW_MESSAGE))
            restart_countdown(console);
        break;
    case ' ':
    case 'b':
        turn_page(console, press->key);
        break;
    default:
        deny(console, press->key);
    }
}

static void on_press(struct console *console, const struct press *press)
{
    struct view *view = &console->view;
    console->wants_bell = false; /* the operator is here */
    if (view_takes_text(view)) {
        if (press->key == KEY_ESCAPE)
            cancel_text(console, KEY_ESCAPE);
    } else if (press->key == 'q') {
        console->quitting = true;
    } else if (press->key == 'x') {
        prompts_stop(console);
    } else if (press->key == 'r') {
        console->handler.on_revoke(console->arg);
        prompts_note(console, STYLE_WARNING, "revoked: no grant stands", NULL);
        console_status_changed(console);
    } else if (view->mode == VIEW_HELP) {
        view->mode = VIEW_KEYS;
        console_redraw_page(console);
    } else if (press->key == '?') {
        console->wants_help = true;
    } else if (view->subject) {
        on_prompt_key(console, press);
    }
}

static void on_byte(struct console *console, unsigned char byte, struct arrival arrival)
{
    enum byte_kind kind = keyboard_feed(&console->keyboard, byte, arrival);
    if (kind == BYTE_SEQUENCE)
        return;
    if (arrival.read_at < console->discard_until) {
        bool ends = kind == BYTE_TYPED && (byte == '\r' || byte == '\n' || byte == KEY_INTERRUPT);
        console->discard_until = ends ? 0 : arrival.read_at + DISCARD_MS;
        keyboard_forget(&console->keyboard);
    } else if (view_takes_text(&console->view)) {
        on_text(console, byte, kind == BYTE_PASTED, arrival.read_at);
        keyboard_forget(&console->keyboard);
    } else if (kind == BYTE_TYPED && byte == KEY_INTERRUPT) {
        console->quitting = true;
    }
}

/* Returns whether the input was found empty. */
static bool read_some(struct console *console)
{
    unsigned char bytes[512];
    int64_t before = now_ms();
    ssize_t count = read(console->terminal.fd, bytes, sizeof(bytes));
    if (count < 0 && errno == EAGAIN) {
        console->input_empty_at = before;
        return true;
    }
    console->gone |= count == 0 || (count < 0 && errno != EINTR);
    struct arrival arrival = {console->input_empty_at, now_ms()};
    for (ssize_t i = 0; i < count; i++)
        on_byte(console, bytes[i], arrival);
    explicit_bzero(bytes, sizeof(bytes));
    return false;
}

void input_read(struct console *console)
{
    for (int i = 0; i < MOST_READS && !console->gone; i++) {
        if (!read_some(console))
            continue;
        struct press press;
        if (keyboard_take(&console->keyboard, console->input_empty_at, &press))
            on_press(console, &press);
        return;
    }
}
