#include "core/console/history.h"

#include "core/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MOST_WAITING ((size_t)2048)
#define MOST_DRAWN 100
#define TEXT_LIMIT 1024

struct history_entry {
    TAILQ_ENTRY(history_entry) link;
    time_t time;
    struct pen pen;
    char *words;
    char *detail;
};

void history_init(struct history *history)
{
    *history = (struct history){};
    TAILQ_INIT(&history->entries);
}

static char *shortened(const char *text)
{
    size_t length = text_cut(text, strnlen(text, TEXT_LIMIT + 1), TEXT_LIMIT);
    return text[length] ? xasprintf("%.*s...", (int)length, text) : xstrdup(text);
}

void history_add(struct history *history, const struct history_line *line)
{
    if (history->waiting >= (line->vital ? 2 * MOST_WAITING : MOST_WAITING)) {
        history->dropped++;
        return;
    }
    struct history_entry *entry = xcalloc(1, sizeof(*entry));
    entry->time = time(NULL);
    entry->pen = (struct pen){line->label, .style = line->style, .loud_label = line->label != NULL};
    entry->words = shortened(line->words);
    entry->detail = line->detail && line->detail[0] ? shortened(line->detail) : NULL;
    TAILQ_INSERT_TAIL(&history->entries, entry, link);
    history->waiting++;
    if (!history->next)
        history->next = entry;
}

bool history_has_news(const struct history *history)
{
    return history->waiting > 0;
}

static void render_entry(struct sheet *sheet, const struct history_entry *entry)
{
    char clock[16] = "";
    struct tm parts;
    if (localtime_r(&entry->time, &parts))
        strftime(clock, sizeof(clock), "%H:%M:%S", &parts);
    struct pen pen = entry->pen;
    pen.label = pen.label ? pen.label : clock;
    if (entry->detail)
        sheet_cite(sheet, pen, entry->words, entry->detail);
    else
        sheet_prose(sheet, pen, entry->words, strlen(entry->words));
}

static void keep_latest(struct history *history, size_t count)
{
    for (struct history_entry *entry = TAILQ_FIRST(&history->entries); history->drawn > count;
         history->drawn--) {
        struct history_entry *next = TAILQ_NEXT(entry, link);
        TAILQ_REMOVE(&history->entries, entry, link);
        free(entry->words);
        free(entry->detail);
        free(entry);
        entry = next;
    }
}

void history_take(struct history *history, struct sheet *sheet, size_t rows)
{
    for (; history->next && sheet->count < rows; history->next = TAILQ_NEXT(history->next, link)) {
        render_entry(sheet, history->next);
        history->waiting--;
        history->drawn++;
    }
    keep_latest(history, MOST_DRAWN);
    if (history->dropped > 0 && !history->next) {
        sheet_say(sheet, (struct pen){.style = STYLE_WARNING},
                  "%zu line%s came too fast to show; see fleetgate audit", history->dropped,
                  plural(history->dropped));
        history->dropped = 0;
    }
}

void history_replay(const struct history *history, struct sheet *sheet, size_t rows)
{
    struct sheet all = {.look = sheet->look};
    for (const struct history_entry *entry = TAILQ_FIRST(&history->entries); entry != history->next;
         entry = TAILQ_NEXT(entry, link))
        render_entry(&all, entry);
    for (size_t i = all.count - MIN(all.count, rows); i < all.count; i++)
        sheet_add_row(sheet, sheet_row(&all, i));
    sheet_free(&all);
}

void history_free(struct history *history)
{
    history->drawn += history->waiting;
    keep_latest(history, 0);
}
