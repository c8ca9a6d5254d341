/*
 * One more mutation: it moves a whole JSON value or member from one input into another. Changes to single
 * bytes seldom leave JSON whole, and json-c is not instrumented, so it gives the search no hint.
 */
#include "tests/fuzz/support.h"

/* Just after a random colon, or else opening bracket or comma. 0 if there is none. */
static size_t random_start(struct text text, bool is_value, unsigned *seed)
{
    size_t chosen = 0;
    size_t count = 0;
    for (size_t at = 0; at < text.len; at++) {
        bool opens = text.data[at] == '{' || text.data[at] == '[' || text.data[at] == ',';
        bool fits = is_value ? text.data[at] == ':' : opens;
        if (fits && (size_t)rand_r(seed) % ++count == 0)
            chosen = at + 1;
    }
    return chosen;
}

static size_t end_of_item(struct text text, size_t at)
{
    bool quoted = false;
    for (int depth = 0; at < text.len; at++) {
        char byte = text.data[at];
        quoted ^= byte == '"';
        if (quoted) {
            at += byte == '\\';
            continue;
        }
        depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
        if (depth < 0 || (depth == 0 && byte == ','))
            break;
    }
    return MIN(at, text.len);
}

size_t LLVMFuzzerCustomCrossOver(const char *data, size_t size, const char *other_data, size_t other_size,
                                 char *out, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const char *data, size_t size, const char *other_data, size_t other_size,
                                 char *out, size_t room, unsigned seed)
{
    const struct text target = {data, size};
    const struct text donor = {other_data, other_size};
    bool is_value = rand_r(&seed) % 3 == 0;
    bool inserts = !is_value && rand_r(&seed) % 2 == 0;
    size_t at = random_start(target, is_value, &seed);
    size_t from = random_start(donor, is_value, &seed);
    size_t length = end_of_item(donor, from) - from;
    size_t rest = inserts ? at : end_of_item(target, at);
    size_t total = at + length + inserts + size - rest;
    if (at == 0 || from == 0 || total > room)
        return 0;
    out = mempcpy(out, data, at);
    out = mempcpy(out, other_data + from, length);
    out = mempcpy(out, ",", inserts);
    memcpy(out, data + rest, size - rest);
    return total;
}
