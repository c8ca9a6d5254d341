/*
 * The escape sequences that keep a panel at the foot of the terminal, under a history that scrolls away as
 * any program's output does. The cursor rests on the panel's last row.
 */
#pragma once

#include "core/console/sheet.h"

/* Start with {}. */
struct screen {
    struct sheet panel; /* as it stands on the terminal */
};

/*
 * Puts `history` above the panel, and turns the panel into `panel`, which it takes over and which must be
 * lower than the terminal. Rows that stay the same are not written again, unless `afresh`.
 */
void screen_update(struct screen *screen, struct buf *out, const struct sheet *history, struct sheet panel,
                   bool afresh);
/* Leaves the cursor where the panel began. */
void screen_erase_panel(struct screen *screen, struct buf *out);
/* For when there is no telling where the panel is, as after a resize. */
void screen_clear(struct screen *screen, struct buf *out);
