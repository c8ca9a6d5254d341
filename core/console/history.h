/* The lines above the panel: a bounded backlog, and the latest few for drawing again after a resize. */
#pragma once

#include "core/console/sheet.h"

#include <sys/queue.h>

struct history_entry;

struct history {
    TAILQ_HEAD(history_entries, history_entry) entries;
    struct history_entry *next; /* the first that has not been drawn */
    size_t drawn;
    size_t waiting;
    size_t dropped;
};

struct history_line {
    const char *label; /* a constant; NULL: the time of day */
    enum style style;
    const char *words;
    const char *detail; /* a client's or host's text, or NULL */
    bool vital;         /* kept even when a flood has filled the backlog */
};

void history_init(struct history *history);
void history_add(struct history *history, const struct history_line *line);
bool history_has_news(const struct history *history);
/* Renders waiting lines until `sheet` has at least `rows` rows. */
void history_take(struct history *history, struct sheet *sheet, size_t rows);
/* Renders again as many of the latest drawn rows as fit in `rows`. */
void history_replay(const struct history *history, struct sheet *sheet, size_t rows);
void history_free(struct history *history);
