/*
 * A terminal's input in time (C2). One byte describes the prompt. Then each pair is a delay and a byte; a
 * delay with its top bit set starts a bracketed paste instead, of that many of the pairs that follow.
 */
#include "core/console/keys.h"
#include "tests/fuzz/support.h"

#define DRAWN_AT 100000

struct terminal {
    struct keyboard keyboard;
    struct key_state prompt;
    int64_t now;
    int64_t pause; /* before the last byte */
    unsigned char last_byte;
    bool last_was_pasted;
};

/* On both sides of each threshold. The last is long enough for the console to give up on a paste. */
static const int delays[] = {0, 1, 9, 10, 49, 50, 99, 100, 199, 200, 299, 399, 400, 750, 2000, 2001};

static void check_approval(const struct terminal *terminal, unsigned char key)
{
    const struct key_state *prompt = &terminal->prompt;
    assert(prompt->all_shown && !prompt->needs_space && terminal->pause >= 200);
    assert(terminal->now - 400 >= prompt->page_drawn_at && terminal->now - 400 >= prompt->first_drawn_at);
    assert(key != 'a' || prompt->may_grant);
    assert(key != 'c' || prompt->may_try_one);
}

/* Returns the key that the silence makes, or -1. */
static int stay_silent(struct terminal *terminal, int delay)
{
    struct press press;
    bool pressed = keyboard_take(&terminal->keyboard, terminal->now + delay, &press);
    if (pressed) {
        assert(!terminal->last_was_pasted && terminal->pause >= 10 && delay >= 10);
        assert(press.key == (terminal->last_byte == '\n' ? KEY_ENTER : terminal->last_byte));
        bool approves = press.key == 'y' || press.key == 'a' || press.key == 'c';
        if (key_rule(&terminal->prompt, &press) == KEY_COUNTS && approves)
            check_approval(terminal, press.key);
        assert(keyboard_due(&terminal->keyboard) == NEVER);
    }
    terminal->now += delay;
    terminal->pause = delay;
    return pressed ? press.key : -1;
}

static void send(struct terminal *terminal, int delay, unsigned char byte, bool pasted)
{
    stay_silent(terminal, delay);
    struct arrival arrival = {terminal->now, terminal->now};
    enum byte_kind kind = keyboard_feed(&terminal->keyboard, byte, arrival);
    assert(!pasted || kind != BYTE_TYPED);
    terminal->last_byte = byte;
    terminal->last_was_pasted = pasted;
}

/* A slow link may split it, by less than the time that makes an ESC the key Esc. */
static void send_mark(struct terminal *terminal, int delay, const char *mark)
{
    for (const char *at = mark; *at; at++)
        send(terminal, at == mark ? delay : delay % 50, (unsigned char)*at, true);
}

/* A terminal lets no paste hold the mark that ends it. Here, none holds that mark's last byte. */
static void paste(struct terminal *terminal, int delay, unsigned length, struct text *input)
{
    send_mark(terminal, delay, "\033[200~");
    while (length-- > 0 && input->len > 0) {
        delay = delays[take_byte(input) % (COUNT_OF(delays) - 1)];
        unsigned char byte = take_byte(input);
        send(terminal, delay, byte == '~' ? '-' : byte, true);
    }
    send_mark(terminal, MIN(delay, 2000), "\033[201~");
}

void fuzz(struct text input)
{
    unsigned bits = take_byte(&input);
    struct terminal terminal = {.now = DRAWN_AT};
    terminal.prompt = (struct key_state){
        .may_grant = bits & 1,
        .may_try_one = bits & 2,
        .needs_space = bits & 4,
        .all_shown = bits & 8,
        .has_next = bits & 16,
        .has_previous = bits & 32,
        .first_drawn_at = DRAWN_AT,
        .page_drawn_at = bits & 128 ? NEVER : DRAWN_AT + (bits & 64) * 10,
    };
    terminal.keyboard.last_at = DRAWN_AT;
    while (input.len > 0) {
        unsigned char timing = take_byte(&input);
        unsigned char byte = take_byte(&input);
        int delay = delays[timing % COUNT_OF(delays)];
        if (timing & 128)
            paste(&terminal, delay, byte % 16, &input);
        else
            send(&terminal, delay, byte, false);
    }
    /* Nothing locks the operator out. */
    send(&terminal, 3000, 'n', false);
    assert(stay_silent(&terminal, 100) == 'n');
}
