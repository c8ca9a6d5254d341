#include "core/base/auditlog.h"

#include "core/base/clock.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SEQ_MARK "{\"v\":1,\"seq\":"
#define TIME_MARK ",\"time\":\""
#define EVENT_MARK "\",\"event\":\""
#define PREV_MARK ",\"prev\":\""
#define HASH_MARK "\",\"hash\":\""
#define END_MARK "\"}"
#define SEQ_MOST_DIGITS 18
/* The hash covers the line up to the end of the digits of `prev`. */
#define UNHASHED_LENGTH (strlen(HASH_MARK) + AUDIT_HASH_DIGITS + strlen(END_MARK))
#define ENDING_LENGTH (strlen(PREV_MARK) + AUDIT_HASH_DIGITS + UNHASHED_LENGTH)

struct audit_head audit_head_empty(void)
{
    struct audit_head head = {};
    memset(head.hash, '0', AUDIT_HASH_DIGITS);
    return head;
}

struct audit_head audit_line_print(struct buf *out, const struct audit_head *head, const char *event,
                                   json_object *fields)
{
    struct audit_head next = {.seq = head->seq + 1};
    char time[TIME_TEXT_SIZE];
    size_t start = out->len;
    size_t length = 0;
    const char *object = fields ? js_print(fields, &length) : "";

    time_now_text(time);
    buf_printf(out, SEQ_MARK "%" PRIu64 TIME_MARK "%s" EVENT_MARK "%s\"", next.seq, time, event);
    if (length > strlen("{}")) {
        buf_putc(out, ',');
        buf_add(out, object + 1, length - strlen("{}"));
    }
    buf_puts(out, PREV_MARK);
    buf_puts(out, head->hash);
    sha256_hex(next.hash, out->data + start, out->len - start);
    buf_puts(out, HASH_MARK);
    buf_puts(out, next.hash);
    buf_puts(out, END_MARK "\n");
    return next;
}

static bool skip(const char **at, const char *end, const char *mark)
{
    size_t length = strlen(mark);
    if ((size_t)(end - *at) < length || memcmp(*at, mark, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool take_seq(const char **at, const char *end, uint64_t *seq)
{
    *seq = 0;
    for (int digits = 0; digits < SEQ_MOST_DIGITS && *at < end && **at >= '0' && **at <= '9'; digits++)
        *seq = *seq * 10 + (uint64_t)(*(*at)++ - '0');
    return *seq > 0;
}

static bool take_word(const char **at, const char *end, const char **word, size_t *length)
{
    const char *quote = memchr(*at, '"', (size_t)(end - *at));
    if (!quote)
        return false;
    *word = *at;
    *length = (size_t)(quote - *at);
    *at = quote;
    return true;
}

bool audit_line_split(const char *text, size_t length, struct audit_line *line)
{
    if (length < ENDING_LENGTH)
        return false;
    const char *end = text + length;
    const char *ending = end - ENDING_LENGTH;
    const char *at = text;
    *line = (struct audit_line){.text = text, .length = length};
    if (!skip(&at, ending, SEQ_MARK) || !take_seq(&at, ending, &line->seq) || !skip(&at, ending, TIME_MARK) ||
        !take_word(&at, ending, &line->time, &line->time_length) || !skip(&at, ending, EVENT_MARK) ||
        !take_word(&at, ending, &line->event, &line->event_length) || !skip(&ending, end, PREV_MARK))
        return false;
    line->prev = ending;
    ending += AUDIT_HASH_DIGITS;
    if (!skip(&ending, end, HASH_MARK))
        return false;
    line->hash = ending;
    ending += AUDIT_HASH_DIGITS;
    return skip(&ending, end, END_MARK);
}

bool audit_line_is(const struct audit_line *line, const char *event)
{
    return line->event_length == strlen(event) && memcmp(line->event, event, line->event_length) == 0;
}

bool audit_line_is_intact(const struct audit_line *line)
{
    char hash[SHA256_HEX_SIZE];
    sha256_hex(hash, line->text, line->length - UNHASHED_LENGTH);
    return memcmp(hash, line->hash, AUDIT_HASH_DIGITS) == 0;
}

struct audit_head audit_line_head(const struct audit_line *line)
{
    struct audit_head head = {.seq = line->seq};
    memcpy(head.hash, line->hash, AUDIT_HASH_DIGITS);
    return head;
}

char *audit_archive_path(const char *folder, uint64_t last_seq)
{
    return xasprintf("%s/audit-%012" PRIu64 ".jsonl", folder, last_seq);
}

static int is_archive(const struct dirent *entry)
{
    return fnmatch("audit-+([0-9]).jsonl", entry->d_name, FNM_EXTMATCH) == 0;
}

bool audit_list_archives(const char *folder, struct strlist *paths)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_archive, alphasort);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++) {
        strlist_adopt(paths, xasprintf("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}
