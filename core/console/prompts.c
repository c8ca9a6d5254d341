/* The life of a prompt: queued, on screen, ended, called back. */
#include "core/console/state.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void put_in(struct prompts *list, struct prompt *prompt)
{
    prompt->list = list;
    TAILQ_INSERT_TAIL(list, prompt, link);
}

static void take_out(struct console *console, struct prompt *prompt)
{
    if (prompt->list) {
        TAILQ_REMOVE(prompt->list, prompt, link);
        prompt->list = NULL;
    } else {
        secret_free(console->view.typed);
        sheet_free(&console->view.pager.sheet);
        console->view = (struct view){};
        console->current = NULL;
        console_redraw_page(console);
    }
    console_wake(console, 0);
}

static void free_prompt(struct prompt *prompt)
{
    subject_free(&prompt->subject);
    approval_free(prompt->reply.approval);
    secret_free(prompt->reply.password);
    free(prompt->message);
    free(prompt);
}

void prompts_note(struct console *console, enum style style, const char *words, const char *detail)
{
    history_add(&console->history,
                &(struct history_line){.style = style, .words = words, .detail = detail, .vital = true});
    console->batch_at = 0;
}

static void record(struct console *console, const struct prompt *prompt, enum style style,
                   const char *verdict)
{
    const struct approval *approval = prompt->reply.approval;
    bool for_one = approval && approval_key(approval) == APPROVED_ONE;
    struct summary summary = {};
    buf_printf(&summary.words, "%s: ", verdict);
    subject_summary(&summary, &prompt->subject, for_one);
    prompts_note(console, style, summary.words.data, summary.command.data);
    summary_free(&summary);
}

static void record_end(struct console *console, const struct prompt *prompt)
{
    const struct prompt_reply *reply = &prompt->reply;
    const struct subject *subject = &prompt->subject;
    bool is_password = subject->kind == SUBJECT_PASSWORD;
    if (reply->end == PROMPT_TIMED_OUT)
        record(console, prompt, STYLE_WARNING, "missed, timed out");
    else if (reply->end == PROMPT_CROWDED_OUT)
        record(console, prompt, STYLE_WARNING, "missed, queue full");
    else if (reply->end == PROMPT_DENIED)
        record(console, prompt, STYLE_BAD, is_password ? "not given" : "denied");
    else if (is_password)
        record(console, prompt, STYLE_PLAIN, "sent");
    else
        record(console, prompt, STYLE_GOOD, "approved");

    struct buf words = {};
    if (reply->message)
        buf_printf(&words, "told client %u", subject->asker.number);
    else if (reply->approval && approval_key(reply->approval) == APPROVED_WITH_GRANT)
        buf_printf(&words, "granted: client %u on %s", subject->asker.number, subject->targets.grantable);
    if (words.len > 0)
        prompts_note(console, reply->message ? STYLE_PLAIN : STYLE_WARNING, words.data, reply->message);
    buf_free(&words);
}

/* The operator may be about to answer it, or be halfway through a password whose letters are also keys. */
static void note_vanishing(struct console *console, const struct prompt *prompt)
{
    console->next_needs_space |= prompt->was_shown;
    if (prompt != console->current)
        return;
    console->wants_bell = true;
    if (view_takes_text(&console->view) && console->view.typed->len > 0)
        console->discard_until = now_ms() + DISCARD_MS;
}

void prompts_end(struct console *console, struct prompt *prompt, struct prompt_reply reply)
{
    if (!reply.key)
        note_vanishing(console, prompt);
    else if (prompt == console->current && console->view.needs_space)
        console->next_needs_space = false;
    replace_string(&prompt->message, reply.message);
    prompt->reply = reply;
    prompt->reply.message = prompt->message;
    record_end(console, prompt);
    take_out(console, prompt);
    put_in(&console->ended, prompt);
}

void console_withdraw(struct console *console, struct prompt *prompt, const char *why)
{
    if (prompt->list != &console->ended) {
        char *verdict = xasprintf("withdrawn, %s", why);
        record(console, prompt, STYLE_WARNING, verdict);
        free(verdict);
        note_vanishing(console, prompt);
    }
    take_out(console, prompt);
    free_prompt(prompt);
}

bool prompts_take_text(struct console *console, enum view_mode mode)
{
    struct secret *typed = secret_new();
    if (!typed) {
        console_log(console, TONE_BAD, "cannot lock memory for what you would type; raise ulimit -l", NULL);
        prompts_end(console, console->current, (struct prompt_reply){.end = PROMPT_DENIED});
        return false;
    }
    console->view.typed = typed;
    console->view.mode = mode;
    console_redraw_page(console);
    return true;
}

static size_t list_waiting(const struct console *console, struct prompt **prompts, struct origin *origins)
{
    size_t count = 0;
    struct prompt *prompt = NULL;
    TAILQ_FOREACH (prompt, &console->waiting, link) {
        prompts[count] = prompt;
        origins[count++] = prompt->origin;
    }
    return count;
}

static bool is_queued_kind(const struct prompt *prompt)
{
    return prompt->subject.kind == SUBJECT_REQUEST || prompt->subject.kind == SUBJECT_INSTALL;
}

static struct prompt *next_prompt(struct console *console)
{
    if (!TAILQ_EMPTY(&console->urgent))
        return TAILQ_FIRST(&console->urgent);
    struct prompt *prompts[QUEUE_LIMIT + 1];
    struct origin origins[QUEUE_LIMIT + 1];
    size_t count = list_waiting(console, prompts, origins);
    return count > 0 ? prompts[queue_take_turn(&console->turns, origins, count)] : NULL;
}

static void show_next(struct console *console)
{
    struct prompt *prompt = console->current ? NULL : next_prompt(console);
    if (!prompt)
        return;
    take_out(console, prompt);
    console->current = prompt;
    console->view = (struct view){
        .subject = &prompt->subject,
        .needs_space = console->next_needs_space && is_queued_kind(prompt),
        .first_drawn_at = NEVER,
    };
    console_redraw_page(console);
    if (prompt->subject.kind == SUBJECT_PASSWORD)
        prompts_take_text(console, VIEW_PASSWORD);
}

static struct prompt *new_prompt(struct console *console, prompt_done *done, void *arg)
{
    struct prompt *prompt = xcalloc(1, sizeof(*prompt));
    *prompt = (struct prompt){.deadline = now_ms() + QUEUED_MS, .done = done, .arg = arg};
    console->wants_bell |= !console->current;
    console_wake(console, 0);
    return prompt;
}

static struct origin origin_of(const struct asker *asker)
{
    struct origin origin = {{
        [ORIGIN_ACCOUNT] = asker->uid,
        [ORIGIN_SESSION] = asker->pid > 0 ? (uint64_t)getsid(asker->pid) : 0,
        [ORIGIN_PROCESS] = (uint64_t)asker->pid,
        [ORIGIN_CONNECTION] = asker->number,
    }};
    for (const char *at = asker->process; *at; at++)
        origin.ids[ORIGIN_PROGRAM] = origin.ids[ORIGIN_PROGRAM] * 31 + (unsigned char)*at;
    return origin;
}

/* Returns a queued prompt that still needs its subject, or NULL if there is no room for it. */
static struct prompt *admit(struct console *console, const struct asker *asker, prompt_done *done, void *arg)
{
    struct prompt *prompts[QUEUE_LIMIT + 2];
    struct origin origins[QUEUE_LIMIT + 2];
    size_t count = list_waiting(console, prompts, origins);
    origins[count] = origin_of(asker);
    bool screen_is_taken = console->current || !TAILQ_EMPTY(&console->urgent);
    if (count + screen_is_taken > QUEUE_LIMIT) {
        size_t surplus = queue_pick_surplus(origins, count + 1);
        if (surplus == count)
            return NULL;
        prompts_end(console, prompts[surplus], (struct prompt_reply){.end = PROMPT_CROWDED_OUT});
    }
    struct prompt *prompt = new_prompt(console, done, arg);
    prompt->origin = origins[count];
    put_in(&console->waiting, prompt);
    return prompt;
}

struct prompt *console_ask_request(struct console *console, const struct request_prompt *what,
                                   prompt_done *done, void *arg)
{
    struct prompt *prompt = admit(console, what->asker, done, arg);
    if (prompt)
        subject_of_request(&prompt->subject, what);
    return prompt;
}

struct prompt *console_ask_install(struct console *console, const struct install_prompt *what,
                                   prompt_done *done, void *arg)
{
    struct prompt *prompt = admit(console, what->asker, done, arg);
    if (prompt)
        subject_of_install(&prompt->subject, what);
    return prompt;
}

/* An operator who expects to be asked for a password must not type it at a prompt that takes keys. */
static void make_way(struct console *console)
{
    struct prompt *current = console->current;
    if (!current || !is_queued_kind(current) || view_takes_text(&console->view))
        return;
    /* A key may be on its way to the prompt that goes. */
    if (now_ms() - KEY_SETTLE_MS >= console->view.first_drawn_at)
        console->text_delay = KEY_SETTLE_MS;
    take_out(console, current);
    current->deadline = now_ms() + QUEUED_MS;
    put_in(&console->urgent, current);
}

static void put_ahead(struct console *console, struct prompt *prompt)
{
    make_way(console);
    struct prompt *aside = TAILQ_LAST(&console->urgent, prompts);
    put_in(&console->urgent, prompt);
    if (aside && is_queued_kind(aside)) {
        take_out(console, aside);
        put_in(&console->urgent, aside);
    }
}

struct prompt *console_ask_password(struct console *console, const struct password_prompt *what,
                                    prompt_done *done, void *arg)
{
    struct prompt *prompt = new_prompt(console, done, arg);
    subject_of_password(&prompt->subject, what);
    if (!console->current || console->current->subject.kind != SUBJECT_PASSWORD)
        console->text_delay = 0;
    put_ahead(console, prompt);
    return prompt;
}

static void call_back(struct console *console)
{
    for (struct prompt *prompt = NULL; (prompt = TAILQ_FIRST(&console->ended));) {
        TAILQ_REMOVE(&console->ended, prompt, link);
        prompt->done(prompt->arg, &prompt->reply);
        prompt->reply = (struct prompt_reply){};
        free_prompt(prompt);
    }
}

/* Ends the prompts whose deadline is not after `time`. */
static void end_until(struct console *console, int64_t time, struct prompt_reply reply)
{
    if (console->current && console->current->deadline <= time)
        prompts_end(console, console->current, reply);
    struct prompts *lists[] = {&console->urgent, &console->waiting};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct prompt *prompt = TAILQ_FIRST(lists[i]), *next = NULL; prompt; prompt = next) {
            next = TAILQ_NEXT(prompt, link);
            if (prompt->deadline <= time)
                prompts_end(console, prompt, reply);
        }
    }
}

void prompts_advance(struct console *console, int64_t now)
{
    end_until(console, now, (struct prompt_reply){.end = PROMPT_TIMED_OUT});
    call_back(console);
    show_next(console);
}

static void on_kill_answered(void *arg, const struct prompt_reply *reply)
{
    struct console *console = arg;
    if (reply->end == PROMPT_ACCEPTED)
        console->handler.on_kill(console->arg);
}

void prompts_stop(struct console *console)
{
    end_until(console, NEVER, (struct prompt_reply){.end = PROMPT_DENIED, .key = "x"});
    call_back(console);
    console->handler.on_stop(console->arg);
    prompts_note(console, STYLE_WARNING, "stopped: no grant stands, and no further host starts", NULL);
    console_refresh_status(console);
    const struct strlist *running = &console->status.running;
    if (running->count == 0)
        return;
    struct prompt *prompt = new_prompt(console, on_kill_answered, console);
    prompt->subject.kind = SUBJECT_KILL;
    for (size_t i = 0; i < running->count; i++)
        strlist_add(&prompt->subject.running, running->items[i]);
    put_ahead(console, prompt);
}

int64_t prompts_next_deadline(const struct console *console)
{
    const struct prompt *firsts[] = {console->current, TAILQ_FIRST(&console->urgent),
                                     TAILQ_FIRST(&console->waiting)};
    int64_t deadline = NEVER;
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        if (firsts[i])
            deadline = MIN(deadline, firsts[i]->deadline);
    return deadline;
}

size_t prompts_waiting(const struct console *console)
{
    size_t count = 0;
    const struct prompt *prompt = NULL;
    TAILQ_FOREACH (prompt, &console->urgent, link)
        count++;
    TAILQ_FOREACH (prompt, &console->waiting, link)
        count++;
    return count;
}

void prompts_free(struct console *console)
{
    struct prompt *current = console->current;
    if (current) {
        take_out(console, current);
        free_prompt(current);
    }
    struct prompts *lists[] = {&console->urgent, &console->waiting, &console->ended};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct prompt *prompt = TAILQ_FIRST(lists[i]), *next = NULL; prompt; prompt = next) {
            next = TAILQ_NEXT(prompt, link);
            free_prompt(prompt);
        }
    }
}
