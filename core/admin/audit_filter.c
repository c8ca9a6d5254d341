#include "core/admin/audit_filter.h"

#include "core/admin/audit_span.h"
#include "core/base/clock.h"
#include "core/base/map.h"
#include "core/base/text.h"
#include "core/request/outcome.h"
#include "hostsdb/hostname.h"
#include "hostsdb/hostset.h"

#include <stdlib.h>
#include <string.h>

#define SECONDS_LENGTH (sizeof("2027-01-04T22:53:02") - 1)
#define MOST_REMEMBERED_SETS 4096

static const char yes[] = "yes", no[] = "no"; /* values in the tables */

struct audit_filter {
    struct hostsdb *db;
    struct map *hosts; /* by key; NULL: any */
    struct map *sets;  /* whether each HOSTS string met so far holds one of them */
    struct strlist outcomes;
    const char *id;
    struct map *chosen; /* ids; NULL: all lines */
    char since[TIME_TEXT_SIZE];
    char until[TIME_TEXT_SIZE];
    struct buf scratch;
};

static bool parse_age(const char *text, time_t *seconds)
{
    static const char units[] = "smhd";
    static const time_t unit_seconds[] = {1, 60, 3600, 86400};
    size_t digits = strspn(text, "0123456789");
    const char *unit = text[digits] && !text[digits + 1] ? strchr(units, text[digits]) : NULL;
    if (!unit || digits == 0 || digits > 6)
        return false;
    *seconds = MAX(0, time(NULL) - strtol(text, NULL, 10) * unit_seconds[unit - units]);
    return true;
}

/* Gives the time as the log spells it, so that lines are compared as text. */
static bool parse_time(const char *option, const char *text, char spelled[TIME_TEXT_SIZE],
                       struct problem *problem)
{
    static const char *const completions[] = {"", ":00", "T00:00:00"};
    if (!text)
        return true;
    time_t seconds = 0;
    bool parsed = parse_age(text, &seconds);
    for (size_t i = 0; i < COUNT_OF(completions) && !parsed; i++) {
        char *whole = xasprintf("%s%s", text, completions[i]);
        parsed = time_parse(whole, &seconds);
        free(whole);
    }
    struct tm parts;
    if (parsed && gmtime_r(&seconds, &parts) &&
        strftime(spelled, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &parts) == SECONDS_LENGTH)
        return true;
    return fail(problem, "--%s cannot read '%s'; give 2027-01-04, 2027-01-04T22:53 or an age such as 2h",
                option, text);
}

static bool parse_outcomes(struct audit_filter *filter, const char *text, struct problem *problem)
{
    for (const char *at = text; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
        enum outcome outcome;
        char *word = xstrndup(at, strcspn(at, ","));
        strlist_adopt(&filter->outcomes, word);
        if (strcmp(word, "failed") == 0 || outcome_parse(word, &outcome))
            continue;
        problem_set(problem, "unknown outcome '%s'; the outcomes are failed", word);
        for (outcome = OUTCOME_OK; outcome <= OUTCOME_LOST; outcome++)
            problem_set(problem, "%s, %s", problem->text, outcome_name(outcome));
        return false;
    }
    return true;
}

static bool expand(const struct audit_filter *filter, const char *set, struct strlist *names,
                   struct problem *problem)
{
    struct strlist texts = {};
    strlist_add(&texts, set);
    bool expanded = hostset_expand(filter->db, &texts, names, problem);
    strlist_free(&texts);
    return expanded;
}

static bool parse_hosts(struct audit_filter *filter, const struct audit_criteria *criteria,
                        struct problem *problem)
{
    if (!criteria->hosts)
        return true;
    struct strlist names = {};
    filter->hosts = map_new();
    filter->sets = map_new();
    filter->db = hostsdb_load(criteria->config, problem);
    bool parsed = filter->db && expand(filter, criteria->hosts, &names, problem);
    struct host_name name;
    for (size_t i = 0; parsed && i < names.count && host_name_parse(names.items[i], &name, problem); i++) {
        char *key = host_name_key(&name);
        map_put(filter->hosts, key, (void *)yes);
        free(key);
    }
    strlist_free(&names);
    return parsed;
}

struct audit_filter *audit_filter_new(const struct audit_criteria *criteria, struct problem *problem)
{
    struct audit_filter *filter = xcalloc(1, sizeof(*filter));
    filter->id = criteria->id;
    if (criteria->hosts || criteria->outcomes || criteria->id)
        filter->chosen = map_new();
    if (parse_time("since", criteria->since, filter->since, problem) &&
        parse_time("until", criteria->until, filter->until, problem) &&
        parse_outcomes(filter, criteria->outcomes, problem) && parse_hosts(filter, criteria, problem))
        return filter;
    audit_filter_free(filter);
    return NULL;
}

/* Valid until the next call. */
static const char *text_of(struct audit_filter *filter, struct span value)
{
    buf_truncate(&filter->scratch, 0);
    span_decode(&filter->scratch, value);
    return buf_text(&filter->scratch);
}

/* A wanted name without user and port stands for that host under any of them. */
static bool name_is_wanted(const struct audit_filter *filter, const char *text)
{
    struct host_name name;
    struct problem ignored;
    if (!host_name_parse(text, &name, &ignored))
        return false;
    char *key = host_name_key(&name);
    char *bare = host_name_bare_key(&name);
    bool wanted = map_get(filter->hosts, key) || map_get(filter->hosts, bare);
    free(key);
    free(bare);
    return wanted;
}

static bool hosts_match(struct audit_filter *filter, struct span hosts)
{
    if (!filter->hosts || hosts.len == 0)
        return !filter->hosts;
    const char *set = text_of(filter, hosts);
    const char *verdict = map_get(filter->sets, set);
    if (verdict)
        return verdict == yes;

    struct strlist names = {};
    struct problem ignored;
    bool wanted = false;
    if (expand(filter, set, &names, &ignored))
        for (size_t i = 0; i < names.count && !wanted; i++)
            wanted = name_is_wanted(filter, names.items[i]);
    strlist_free(&names);
    if (map_count(filter->sets) < MOST_REMEMBERED_SETS)
        map_put(filter->sets, set, (void *)(wanted ? yes : no));
    return wanted;
}

static bool outcome_matches(const struct audit_filter *filter, struct span outcome, struct span exit_code)
{
    bool ran = span_is(outcome, "ok");
    bool succeeded = ran && (exit_code.len == 0 || span_is(exit_code, "0"));
    for (size_t i = 0; i < filter->outcomes.count; i++) {
        const char *wanted = filter->outcomes.items[i];
        if (strcmp(wanted, "failed") == 0 ? !succeeded : span_is(outcome, wanted) && ran == succeeded)
            return true;
    }
    return filter->outcomes.count == 0;
}

static bool line_matches(struct audit_filter *filter, const struct audit_line *line)
{
    struct span fields = span_of_fields(line);
    if (filter->id && strcmp(text_of(filter, span_member(fields, "id")), filter->id) != 0)
        return false;
    if (audit_line_is(line, "result")) {
        struct span results = span_member(fields, "results");
        for (struct span result = {}; span_next(results, &result);)
            if (hosts_match(filter, span_member(result, "hosts")) &&
                outcome_matches(filter, span_member(result, "outcome"), span_member(result, "exit_code")))
                return true;
        return false;
    }
    if (audit_line_is(line, "refusal"))
        return hosts_match(filter, span_member(fields, "hosts")) &&
               outcome_matches(filter, span_member(fields, "cause"), (struct span){});
    return filter->outcomes.count == 0 &&
           hosts_match(filter, span_member(fields, audit_line_is(line, "note") ? "host" : "hosts"));
}

void audit_filter_prepare(struct audit_filter *filter, struct audit_reader *reader)
{
    for (struct audit_entry entry; filter->chosen && audit_reader_next(reader, &entry);) {
        if (entry.kind != AUDIT_LINE || !line_matches(filter, &entry.line))
            continue;
        struct span id = span_member(span_of_fields(&entry.line), "id");
        if (id.len > 0)
            map_put(filter->chosen, text_of(filter, id), (void *)yes);
    }
    audit_reader_rewind(reader);
}

bool audit_filter_admits(struct audit_filter *filter, const struct audit_line *line)
{
    size_t length = MIN(line->time_length, SECONDS_LENGTH);
    if (memcmp(line->time, filter->since, length) < 0 ||
        (filter->until[0] && memcmp(line->time, filter->until, length) > 0))
        return false;
    if (!filter->chosen)
        return true;
    struct span id = span_member(span_of_fields(line), "id");
    return id.len > 0 ? map_get(filter->chosen, text_of(filter, id)) != NULL : line_matches(filter, line);
}

void audit_filter_free(struct audit_filter *filter)
{
    if (!filter)
        return;
    hostsdb_free(filter->db);
    map_free(filter->hosts, NULL);
    map_free(filter->sets, NULL);
    map_free(filter->chosen, NULL);
    strlist_free(&filter->outcomes);
    buf_free(&filter->scratch);
    free(filter);
}
