/* Which rows of a prompt are on screen, and how much of it has been. Pure. */
#pragma once

#include "core/console/sheet.h"

/* Start with {}. */
struct pager {
    struct sheet sheet;
    size_t height; /* rows a page */
    size_t top;
    size_t seen; /* all content before this position has been on screen */
};

/* Takes over the same content as before, wrapped anew, and stays at the same place in it. */
void pager_set(struct pager *pager, struct sheet sheet, size_t height);
/* One past the page's last row. */
size_t pager_end(const struct pager *pager);
/* The terminal has taken this page. */
void pager_drawn(struct pager *pager);
/* Whether everything will have been on screen once this page is. */
bool pager_shows_the_rest(const struct pager *pager);
/* Never moves past rows that have not been on screen. */
void pager_next(struct pager *pager);
void pager_previous(struct pager *pager);
