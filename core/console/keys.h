/* What counts as a key (C2). Pure: the caller brings the bytes and the time. */
#pragma once

#include <stdint.h>

#define NEVER INT64_MAX
#define KEY_SETTLE_MS 400 /* from the drawing of a prompt to the first key that counts */
/* The input must have been found empty this long after the drawing, or the key may have lain there unread. */
#define KEY_FRESH_MS 300

#define KEY_INTERRUPT 0x03
#define KEY_ENTER '\r'
#define KEY_ESCAPE 0x1B

/* A byte came between these two times. */
struct arrival {
    int64_t not_before;
    int64_t read_at;
};

/* A key that came by itself. */
struct press {
    unsigned char key;
    struct arrival arrival;
    bool deliberate; /* after a pause: neither part of a word nor a held key's repeat */
};

enum decoding {
    DECODING_KEYS,
    DECODING_ESCAPE,
    DECODING_SEQUENCE, /* CSI or SS3 */
    DECODING_STRING,   /* OSC, DCS and the like */
};

/* Start with {}. */
struct keyboard {
    enum decoding decoding;
    unsigned parameter;
    bool pasting;
    unsigned char last_byte;
    int64_t last_at;
    bool in_word; /* text is being typed, such as a password that nobody asked for */
    bool has_candidate;
    struct press candidate; /* a press, unless more input comes before `due` */
    int64_t due;
};

enum byte_kind {
    BYTE_TYPED,
    BYTE_PASTED,
    BYTE_SEQUENCE,
};

enum byte_kind keyboard_feed(struct keyboard *keyboard, unsigned char byte, struct arrival arrival);
/* The last byte was text: it is no key, and leaves no trace. */
void keyboard_forget(struct keyboard *keyboard);
/* When keyboard_take will have a press, or NEVER. */
int64_t keyboard_due(const struct keyboard *keyboard);
/* `now` is a time at which the input was found empty. */
bool keyboard_take(struct keyboard *keyboard, int64_t now, struct press *press);

/* What the key rule knows of the prompt on screen. */
struct key_state {
    bool may_grant;
    bool may_try_one;
    bool may_explain;
    bool needs_space; /* the prompt before it was withdrawn or expired */
    bool all_shown;   /* once this page is on screen, every page has been */
    bool has_next;
    bool has_previous;
    int64_t first_drawn_at; /* when the terminal took the prompt, and this page of it; NEVER until then */
    int64_t page_drawn_at;
};

enum key_verdict {
    KEY_NOT_OFFERED,
    KEY_TOO_SOON,
    KEY_COUNTS,
};

/* The list of keys on screen comes from here too, so the two cannot disagree. */
bool key_is_offered(const struct key_state *state, unsigned char key);
enum key_verdict key_rule(const struct key_state *state, const struct press *press);
