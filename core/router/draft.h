/* A reply whose output is encoded only as the client reads it, so that it costs no second copy. */
#pragma once

#include "core/base/capture.h"

#include <event2/buffer.h>

struct draft {
    struct buf text; /* JSON, with an empty place for each piece of output */
    struct place *places;
    size_t place_count;
    size_t place_cap;
    size_t next_place;
    size_t text_sent;
    struct buf unencoded;
    /* Optional, and called when the draft is freed: the captures must live until then. */
    void (*on_free)(void *arg, bool whole);
    void *arg;
};

/* Building. Each member or item brings the comma before it. A NULL key makes an array's item. */
void draft_open(struct draft *draft, const char *key, char bracket);
void draft_close(struct draft *draft, char bracket);
/* Leaves the member out if `text` is NULL. */
void draft_string(struct draft *draft, const char *key, const char *text);
void draft_number(struct draft *draft, const char *key, uint64_t number);
void draft_bool(struct draft *draft, const char *key, bool value);
/* The kept bytes from `from` up to `to`, in base64. */
void draft_output(struct draft *draft, const char *key, const struct capture *capture, uint64_t from,
                  uint64_t to);

/* Writes on until `out` holds `enough` bytes. Returns true once the line is whole. */
bool draft_write(struct draft *draft, struct evbuffer *out, size_t enough);
void draft_free(struct draft *draft, bool whole);
