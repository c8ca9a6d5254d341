/* The prompt on screen, and the panel that shows it or the idle console. Pure. */
#pragma once

#include "core/console/keys.h"
#include "core/console/pager.h"
#include "core/console/subject.h"

enum view_mode {
    VIEW_KEYS,
    VIEW_HELP, /* covers the prompt, until any key */
    VIEW_MESSAGE,
    VIEW_SECRET,
    VIEW_PASSWORD,
};

struct view {
    const struct subject *subject; /* NULL: the console is idle */
    struct pager pager;
    enum view_mode mode;
    bool needs_space;
    int64_t first_drawn_at; /* as in key_state */
    int64_t page_drawn_at;
    struct secret *typed; /* in the modes that take text */
    bool typed_too_much;
};

/* What stands around a prompt. */
struct surroundings {
    const char *injectable_through; /* for the standing banner, or NULL */
    const struct console_status *status;
    size_t waiting;
    int seconds_left;
    bool key_came_too_soon;
};

/* Whether a prompt can be shown at all. */
bool view_fits(const struct look *look);
/* Renders the subject for this terminal. */
void view_lay_out(struct view *view, const struct look *look, bool has_banner);
struct key_state view_key_state(const struct view *view);
bool view_takes_text(const struct view *view);
/* Never as high as the terminal, and the only place where "[y]" is written. */
struct sheet view_panel(const struct view *view, const struct look *look, const struct surroundings *around);
