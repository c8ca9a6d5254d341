#include "core/admin/audit_verify.h"

#include "core/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char limits[] =
    "\nA chain cannot prove that no lines were cut from its end, nor that it was not rewritten, hashes and all,\n"
    "by someone who can write the file. A head that syslog received does, up to its line: give it as --head.\n"
    "Nor does it show what was done without fleetgate.\n";

struct check {
    struct audit_reader *reader;
    const struct audit_head *known;
    struct buf *report;
    struct audit_head head;
    struct audit_place head_place;
    uint64_t first_seq;
    uint64_t crashes;
    bool torn;
};

bool audit_head_parse(const char *text, struct audit_head *head, struct problem *problem)
{
    const char *colon = strchrnul(text, ':');
    char *number = xstrndup(text, (size_t)(colon - text));
    bool parsed = *colon && text_to_number(number, INT64_MAX, &head->seq) && head->seq > 0 &&
                  is_hex(colon + 1, AUDIT_HASH_DIGITS);
    free(number);
    if (!parsed)
        return fail(problem, "--head takes SEQ:HASH, as it follows \"audit head\" in syslog");
    memcpy(head->hash, colon + 1, sizeof(head->hash));
    return true;
}

static void add_place(struct buf *report, struct audit_place place)
{
    buf_printf(report, "line %" PRIu64 " of ", place.number);
    text_escape(report, place.path, strlen(place.path));
}

PRINTF_LIKE(3, 4) static bool broken(struct check *check, struct audit_place place, const char *format, ...)
{
    va_list arguments;
    buf_puts(check->report, "BROKEN at ");
    add_place(check->report, place);
    buf_puts(check->report, ": ");
    va_start(arguments, format);
    buf_vprintf(check->report, format, arguments);
    va_end(arguments);
    return false;
}

static bool follows(const struct audit_line *line, const struct audit_head *head)
{
    return line->seq == head->seq + 1 && memcmp(line->prev, head->hash, AUDIT_HASH_DIGITS) == 0;
}

/* The next line of the chain is not in its place: it is either further on, or gone. */
static bool report_missing(struct check *check, struct audit_place place, uint64_t found)
{
    uint64_t wanted = check->head.seq + 1;
    for (struct audit_entry entry; audit_reader_next(check->reader, &entry);) {
        if (entry.kind != AUDIT_LINE || !follows(&entry.line, &check->head))
            continue;
        broken(check, place, "lines were reordered. Entry %" PRIu64 " belongs here, and is at ", wanted);
        add_place(check->report, entry.place);
        return false;
    }
    if (found == wanted + 1)
        return broken(check, place, "a line was removed here, entry %" PRIu64, wanted);
    return broken(check, place, "lines were removed here, entries %" PRIu64 " to %" PRIu64, wanted,
                  found - 1);
}

static bool check_line(struct check *check, const struct audit_entry *entry)
{
    const struct audit_line *line = &entry->line;
    if (entry->kind == AUDIT_FOREIGN)
        return broken(check, entry->place, "it was changed or inserted, and is no audit line of version 1");
    if (!audit_line_is_intact(line))
        return broken(check, entry->place, "it was changed, and no longer matches its hash");
    if (check->first_seq == 0 && audit_line_is(line, "rotate")) {
        check->head.seq = line->seq - 1;
        memcpy(check->head.hash, line->prev, AUDIT_HASH_DIGITS);
    }
    if (line->seq > check->head.seq + 1)
        return report_missing(check, entry->place, line->seq);
    if (line->seq <= check->head.seq)
        return broken(check, entry->place, "it was repeated or inserted. Entry %" PRIu64 " follows %" PRIu64,
                      line->seq, check->head.seq);
    if (!follows(line, &check->head))
        return broken(check, check->first_seq > 0 ? check->head_place : entry->place,
                      "it or the line after it was changed and given a new hash, so the two do not join");

    check->head = audit_line_head(line);
    check->head_place = entry->place;
    check->first_seq = check->first_seq > 0 ? check->first_seq : line->seq;
    check->crashes += audit_line_is(line, "torn");
    if (check->known && check->known->seq == line->seq && strcmp(check->known->hash, check->head.hash) != 0)
        return broken(check, entry->place,
                      "its hash is not that of --head, so the log was rewritten here or earlier");
    return true;
}

static bool check_known_is_held(struct check *check)
{
    if (!check->known || (check->known->seq >= check->first_seq && check->known->seq <= check->head.seq))
        return true;
    buf_printf(check->report,
               "BROKEN: entry %" PRIu64 " of --head is not in the log, so lines were removed from its %s",
               check->known->seq, check->known->seq > check->head.seq ? "end" : "start");
    return false;
}

static void report_whole(const struct check *check)
{
    struct buf *report = check->report;
    uint64_t count = check->first_seq > 0 ? check->head.seq - check->first_seq + 1 : 0;
    buf_printf(report, "OK: the chain of %" PRIu64 " line%s is whole.\n", count, plural(count));
    if (count > 0)
        buf_printf(report, "Its head is %" PRIu64 ":%s\n", check->head.seq, check->head.hash);
    if (check->known)
        buf_printf(report, "Up to entry %" PRIu64 ", it is the log that --head was taken from.\n",
                   check->known->seq);
    if (check->first_seq > 1)
        buf_printf(report, "Entries 1 to %" PRIu64 " were in older files, which are not here.\n",
                   check->first_seq - 1);
    if (check->crashes > 0)
        buf_printf(report, "It records %" PRIu64 " torn line%s, as a crash leaves.\n", check->crashes,
                   plural(check->crashes));
    if (check->torn)
        buf_puts(report,
                 "An unfinished line follows, as a crash leaves. The next console records it as torn.\n");
}

bool audit_verify(struct audit_reader *reader, const struct audit_head *known, struct buf *report)
{
    struct check check = {.reader = reader, .known = known, .report = report, .head = audit_head_empty()};
    bool whole = true;
    for (struct audit_entry entry; whole && audit_reader_next(reader, &entry);) {
        check.torn = entry.kind == AUDIT_TORN;
        whole = check.torn || check_line(&check, &entry);
    }
    if (!whole)
        buf_puts(report, ".\nThe chain before that is whole. What follows was not checked.\n");
    else if (!(whole = check_known_is_held(&check)))
        buf_puts(report, ".\n");
    else
        report_whole(&check);
    buf_puts(report, limits);
    return whole;
}
