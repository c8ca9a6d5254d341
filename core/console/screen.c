#include "core/console/screen.h"

#include <string.h>

/* A terminal that takes a character for wider than we do must not push the rows apart. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static void move(struct buf *out, size_t rows, char direction)
{
    if (rows > 0)
        buf_printf(out, "\033[%zu%c", rows, direction);
}

static void put_row(struct buf *out, const char *row)
{
    buf_puts(out, "\033[2K\r");
    buf_puts(out, row);
}

void screen_erase_panel(struct screen *screen, struct buf *out)
{
    if (screen->panel.count > 0) {
        /* Row by row: some terminals copy the screen to the scrollback when it is erased from the top. */
        for (size_t i = 1; i < screen->panel.count; i++)
            buf_puts(out, "\033[2K\033[A");
        buf_puts(out, "\033[2K\r");
    }
    sheet_free(&screen->panel);
}

void screen_clear(struct screen *screen, struct buf *out)
{
    screen_erase_panel(screen, out);
    buf_puts(out, "\033[H\033[J");
}

static void draw_afresh(struct buf *out, const struct sheet *history, const struct sheet *panel)
{
    for (size_t i = 0; i < history->count; i++) {
        put_row(out, sheet_row(history, i));
        buf_puts(out, "\r\n");
    }
    for (size_t i = 0; i < panel->count; i++) {
        buf_puts(out, i > 0 ? "\r\n" : "");
        put_row(out, sheet_row(panel, i));
    }
}

/* Makes a row free below the panel, and slides the panel into it, so the panel need not be written again. */
static void insert_above(struct buf *out, size_t height, const char *row)
{
    buf_puts(out, "\r\n");
    move(out, height, 'A');
    buf_puts(out, "\033[L");
    put_row(out, row);
    move(out, height, 'B');
}

void screen_update(struct screen *screen, struct buf *out, const struct sheet *history, struct sheet panel,
                   bool afresh)
{
    size_t start = out->len;
    buf_puts(out, WRAP_OFF);
    if (afresh || panel.count != screen->panel.count) {
        screen_erase_panel(screen, out);
        draw_afresh(out, history, &panel);
    } else {
        for (size_t i = 0; i < history->count; i++)
            insert_above(out, panel.count, sheet_row(history, i));
        for (size_t i = 0; i < panel.count; i++) {
            if (strcmp(sheet_row(&panel, i), sheet_row(&screen->panel, i)) == 0)
                continue;
            move(out, panel.count - 1 - i, 'A');
            put_row(out, sheet_row(&panel, i));
            move(out, panel.count - 1 - i, 'B');
        }
    }
    if (out->len == start + strlen(WRAP_OFF))
        buf_truncate(out, start);
    else
        buf_puts(out, "\r" WRAP_ON);
    sheet_free(&screen->panel);
    screen->panel = panel;
}
