#include "hostsdb/range.h"

#include "core/base/buf.h"
#include "hostsdb/hostset.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TEXT_LIMIT 330 /* a name with the longest user, host and port */

struct span {
    uint64_t first;
    uint64_t last;
    int width;
};

static bool read_number(const char **text, uint64_t *number, int *digits)
{
    size_t length = strspn(*text, "0123456789");
    if (length == 0 || length > RANGE_DIGITS)
        return false;
    *number = strtoull(*text, NULL, 10);
    *digits = (int)length;
    *text += length;
    return true;
}

/* Reads N or N-M, and stops at the comma or bracket after it. */
static bool read_span(const char **text, struct span *span, struct problem *problem)
{
    const char *start = *text;
    bool good = read_number(text, &span->first, &span->width);
    int last_width = span->width;
    span->last = span->first;
    if (good && **text == '-') {
        (*text)++;
        good = read_number(text, &span->last, &last_width);
    }
    if (!good || (**text != ',' && **text != ']'))
        return fail(problem, "a range holds numbers, as in web[01-20,25], and ends with ]");
    int length = (int)(*text - start);
    if (span->first > span->last)
        return fail(problem, "the range %.*s runs backwards; put the lower number first", length, start);
    bool last_is_padded = last_width > 1 && (*text)[-last_width] == '0';
    if (last_width < span->width || (last_is_padded && last_width != span->width))
        return fail(problem, "the ends of %.*s are padded differently; give both the same width", length,
                    start);
    return true;
}

/* Reads from an opening bracket to just after its closing one. */
static bool read_numbers(const char **text, size_t most, struct strlist *numbers, struct problem *problem)
{
    do {
        struct span span = {};
        (*text)++;
        if (!read_span(text, &span, problem))
            return false;
        if (span.last - span.first >= most - numbers->count)
            return fail(problem, "too many hosts; the limit is %d in a set", HOSTSET_LIMIT);
        for (uint64_t number = span.first; number <= span.last; number++)
            strlist_adopt(numbers, xasprintf("%0*" PRIu64, span.width, number));
    } while (**text == ',');
    (*text)++;
    return true;
}

/* A bracket with a colon in it holds an IPv6 address. */
static const char *next_range(const char *text)
{
    const char *bracket = strchrnul(text, '[');
    if (*bracket && bracket[1 + strcspn(bracket + 1, ":[]")] == ':')
        bracket = strchrnul(bracket + 1, '[');
    return bracket;
}

/* Replaces each text by one for each ending, with `length` bytes of `middle` between the two. */
static bool multiply(struct strlist *texts, const char *middle, size_t length, const struct strlist *endings,
                     struct problem *problem)
{
    if (strlen(texts->items[0]) + length > TEXT_LIMIT)
        return fail(problem, "it is too long for a host name");
    struct strlist longer = {};
    for (size_t i = 0; i < texts->count; i++)
        for (size_t j = 0; j < endings->count; j++)
            strlist_adopt(&longer,
                          xasprintf("%s%.*s%s", texts->items[i], (int)length, middle, endings->items[j]));
    strlist_free(texts);
    *texts = longer;
    return true;
}

bool range_expand(const char *pattern, size_t most, struct strlist *texts, struct problem *problem)
{
    bool good = true;
    strlist_add(texts, "");
    for (const char *rest = pattern; good && *rest;) {
        const char *literal = rest;
        struct strlist numbers = {};
        rest = next_range(literal);
        size_t length = (size_t)(rest - literal);
        if (*rest)
            good = read_numbers(&rest, most / texts->count, &numbers, problem);
        else
            strlist_add(&numbers, "");
        good = good && multiply(texts, literal, length, &numbers, problem);
        strlist_free(&numbers);
    }
    return good || fail(problem, "in \"%.100s\": %s", pattern, problem->text);
}
