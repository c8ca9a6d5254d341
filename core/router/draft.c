#include "core/router/draft.h"

#include "core/base/encode.h"
#include "core/base/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ENCODE_AT_ONCE (192 * KIB)

struct place {
    size_t at;
    const struct capture *capture;
    uint64_t from;
    uint64_t to;
};

static void add_quoted(struct buf *text, const char *value)
{
    json_object *string = js_text(value, strlen(value));
    buf_puts(text, js_print(string, NULL));
    json_object_put(string);
}

/* Keys are fleetgate's own words or valid host names, so they need no escapes. */
static void add_key(struct draft *draft, const char *key)
{
    struct buf *text = &draft->text;
    if (text->len > 0 && text->data[text->len - 1] != '{' && text->data[text->len - 1] != '[')
        buf_putc(text, ',');
    if (key) {
        buf_putc(text, '"');
        buf_puts(text, key);
        buf_puts(text, "\":");
    }
}

void draft_open(struct draft *draft, const char *key, char bracket)
{
    add_key(draft, key);
    buf_putc(&draft->text, bracket);
}

void draft_close(struct draft *draft, char bracket)
{
    buf_putc(&draft->text, bracket);
}

void draft_string(struct draft *draft, const char *key, const char *text)
{
    if (!text)
        return;
    add_key(draft, key);
    add_quoted(&draft->text, text);
}

void draft_number(struct draft *draft, const char *key, uint64_t number)
{
    add_key(draft, key);
    buf_printf(&draft->text, "%" PRIu64, number);
}

void draft_bool(struct draft *draft, const char *key, bool value)
{
    add_key(draft, key);
    buf_puts(&draft->text, value ? "true" : "false");
}

void draft_output(struct draft *draft, const char *key, const struct capture *capture, uint64_t from,
                  uint64_t to)
{
    draft_open(draft, key, '"');
    if (from < to) {
        if (draft->place_count == draft->place_cap) {
            draft->place_cap = MAX(2 * draft->place_cap, 4);
            draft->places = xreallocarray(draft->places, draft->place_cap, sizeof(*draft->places));
        }
        draft->places[draft->place_count++] = (struct place){draft->text.len, capture, from, to};
    }
    draft_close(draft, '"');
}

/* Encodes the next run of the place's bytes. Returns true after the last. */
static bool write_output(struct draft *draft, struct place *place, struct evbuffer *out)
{
    const char *data = NULL;
    struct buf *raw = &draft->unencoded;
    size_t run = capture_run(place->capture, &place->from, &data);
    run = place->from < place->to ? (size_t)MIN(MIN(run, ENCODE_AT_ONCE), place->to - place->from) : 0;
    buf_add(raw, data, run);
    place->from += run;

    bool last = run == 0 || place->from == place->to;
    size_t left_over = last ? 0 : raw->len % 3;
    struct buf encoded = {};
    encode_base64(&encoded, raw->data, raw->len - left_over);
    evbuffer_add(out, encoded.data, encoded.len);
    buf_free(&encoded);
    buf_drop_front(raw, raw->len - left_over);
    return last;
}

bool draft_write(struct draft *draft, struct evbuffer *out, size_t enough)
{
    while (evbuffer_get_length(out) < enough) {
        struct place *place =
            draft->next_place < draft->place_count ? &draft->places[draft->next_place] : NULL;
        size_t until = place ? place->at : draft->text.len;
        evbuffer_add(out, draft->text.data + draft->text_sent, until - draft->text_sent);
        draft->text_sent = until;
        if (!place) {
            evbuffer_add(out, "\n", 1);
            return true;
        }
        draft->next_place += write_output(draft, place, out);
    }
    return false;
}

void draft_free(struct draft *draft, bool whole)
{
    if (draft->on_free)
        draft->on_free(draft->arg, whole);
    buf_free(&draft->text);
    buf_free(&draft->unencoded);
    free(draft->places);
}
