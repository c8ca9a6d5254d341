#include "core/console/pager.h"

void pager_set(struct pager *pager, struct sheet sheet, size_t height)
{
    size_t place = sheet_position(&pager->sheet, pager->top);
    sheet_free(&pager->sheet);
    *pager = (struct pager){.sheet = sheet, .height = height, .seen = pager->seen};
    while (sheet.count > height && pager->top + 1 < sheet.count &&
           sheet_position(&sheet, pager->top + 1) <= place)
        pager->top++;
}

size_t pager_end(const struct pager *pager)
{
    return MIN(pager->top + pager->height, pager->sheet.count);
}

void pager_drawn(struct pager *pager)
{
    pager->seen = MAX(pager->seen, sheet_position(&pager->sheet, pager_end(pager)));
}

bool pager_shows_the_rest(const struct pager *pager)
{
    return pager->seen == pager->sheet.length || pager_end(pager) == pager->sheet.count;
}

void pager_next(struct pager *pager)
{
    size_t end = pager_end(pager);
    if (end < pager->sheet.count && sheet_position(&pager->sheet, end) <= pager->seen)
        pager->top = end;
}

void pager_previous(struct pager *pager)
{
    pager->top -= MIN(pager->top, pager->height);
}
