#include "core/console/keys.h"

#include <string.h>

#define ALONE_MS 10         /* bytes closer than this were sent together */
#define ESCAPE_MS 50        /* how long the rest of a sequence may lag behind its ESC */
#define PAUSE_MS 200        /* longer than any keyboard's time between repeats */
#define WORD_MS 250         /* longer than a typist's time between letters */
#define FIRST_REPEAT_MS 750 /* a held key starts to repeat within this time, */
#define NEXT_REPEAT_MS 100  /* and gives itself away by the repeat after that */
#define ABANDONED_MS 2000   /* an unfinished sequence or paste must not swallow keys for ever */
#define PASTE_START 200
#define PASTE_END 201

static enum decoding after_escape(unsigned char byte)
{
    if (byte == '[' || byte == 'O')
        return DECODING_SEQUENCE;
    if (byte != '\0' && strchr("]PX^_", byte))
        return DECODING_STRING;
    return byte >= ' ' && byte < '0' ? DECODING_ESCAPE : DECODING_KEYS;
}

static void decode_sequence(struct keyboard *keyboard, unsigned char byte)
{
    if (byte < '@') {
        bool counts = byte >= '0' && byte <= '9' && keyboard->parameter <= PASTE_END;
        keyboard->parameter = counts ? keyboard->parameter * 10 + (byte - '0') : PASTE_END + 1;
        return;
    }
    if (byte == '~' && (keyboard->parameter == PASTE_START || keyboard->parameter == PASTE_END))
        keyboard->pasting = keyboard->parameter == PASTE_START;
    keyboard->decoding = DECODING_KEYS;
}

static enum byte_kind decode(struct keyboard *keyboard, unsigned char byte)
{
    if (byte == KEY_ESCAPE) {
        keyboard->decoding = DECODING_ESCAPE;
        keyboard->parameter = 0;
    } else if (keyboard->decoding == DECODING_KEYS || byte == KEY_INTERRUPT) {
        keyboard->decoding = DECODING_KEYS;
        return keyboard->pasting ? BYTE_PASTED : BYTE_TYPED;
    } else if (keyboard->decoding == DECODING_ESCAPE) {
        keyboard->decoding = after_escape(byte);
    } else if (keyboard->decoding == DECODING_SEQUENCE) {
        decode_sequence(keyboard, byte);
    } else if (byte == '\a') {
        keyboard->decoding = DECODING_KEYS;
    }
    return BYTE_SEQUENCE;
}

static bool is_paging_key(unsigned char key)
{
    return key == ' ' || key == 'b';
}

static bool is_only_text(unsigned char byte)
{
    return byte > ' ' && !strchr("yacnmbrxq?", byte);
}

enum byte_kind keyboard_feed(struct keyboard *keyboard, unsigned char byte, struct arrival arrival)
{
    int64_t pause = arrival.read_at - keyboard->last_at;
    if (pause > ABANDONED_MS)
        *keyboard = (struct keyboard){};
    bool between_keys = keyboard->decoding == DECODING_KEYS && !keyboard->pasting;
    bool may_be_held = byte == keyboard->last_byte && pause < FIRST_REPEAT_MS && !is_paging_key(byte);

    bool goes_on = keyboard->in_word && pause < WORD_MS;
    keyboard->in_word = goes_on || (between_keys && is_only_text(byte));

    keyboard->has_candidate = between_keys && pause >= ALONE_MS && !goes_on;
    keyboard->candidate = (struct press){byte == '\n' ? KEY_ENTER : byte, arrival, pause >= PAUSE_MS};
    keyboard->due = arrival.read_at + (may_be_held          ? NEXT_REPEAT_MS
                                       : byte == KEY_ESCAPE ? ESCAPE_MS
                                                            : ALONE_MS);
    keyboard->last_byte = byte;
    keyboard->last_at = arrival.read_at;
    return decode(keyboard, byte);
}

void keyboard_forget(struct keyboard *keyboard)
{
    keyboard->has_candidate = false;
    keyboard->candidate.key = 0;
    keyboard->last_byte = 0;
    keyboard->in_word = false;
}

int64_t keyboard_due(const struct keyboard *keyboard)
{
    return keyboard->has_candidate ? keyboard->due : NEVER;
}

bool keyboard_take(struct keyboard *keyboard, int64_t now, struct press *press)
{
    if (now < keyboard_due(keyboard))
        return false;
    *press = keyboard->candidate;
    keyboard->has_candidate = false;
    keyboard->decoding = DECODING_KEYS;
    return true;
}

bool key_is_offered(const struct key_state *state, unsigned char key)
{
    bool may_approve = state->all_shown && !state->needs_space;
    switch (key) {
    case 'y':
        return may_approve;
    case 'a':
        return may_approve && state->may_grant;
    case 'c':
        return may_approve && state->may_try_one;
    case 'm':
        return state->may_explain;
    case ' ':
        return state->needs_space || state->has_next;
    case 'b':
        return !state->needs_space && state->has_previous;
    default:
        return key == 'n' || key == KEY_ENTER || key == KEY_ESCAPE;
    }
}

static bool has_settled(int64_t drawn_at, struct arrival arrival)
{
    return arrival.read_at - KEY_SETTLE_MS >= drawn_at && arrival.not_before - KEY_FRESH_MS >= drawn_at;
}

enum key_verdict key_rule(const struct key_state *state, const struct press *press)
{
    if (!key_is_offered(state, press->key))
        return KEY_NOT_OFFERED;
    if (state->page_drawn_at == NEVER || !has_settled(state->first_drawn_at, press->arrival))
        return KEY_TOO_SOON;
    /* Pages may be turned as fast as they are drawn. */
    if (is_paging_key(press->key) && !state->needs_space)
        return KEY_COUNTS;
    bool approves = press->key == 'y' || press->key == 'a' || press->key == 'c';
    if (!press->deliberate || (approves && !has_settled(state->page_drawn_at, press->arrival)))
        return KEY_TOO_SOON;
    return KEY_COUNTS;
}
