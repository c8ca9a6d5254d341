#include "core/console/view.h"

#include "core/console/render.h"
#include "core/console/words.h"

#include <string.h>

#define LEAST_COLUMNS 36
#define LEAST_ROWS 9
#define WIDE_COLUMNS 78
#define MOST_GAPS 2
#define MOST_STATUS_LINES 3 /* of each kind, while idle */

struct key_label {
    unsigned char key;
    const char *name;
    const char *wide;
    const char *narrow;
};

bool view_fits(const struct look *look)
{
    return look->columns >= LEAST_COLUMNS && look->rows >= LEAST_ROWS;
}

void view_lay_out(struct view *view, const struct look *look, bool has_banner)
{
    /* A row of history, two rules, and the most that the keys take. */
    size_t taken = 3 + has_banner + (look->columns >= WIDE_COLUMNS ? 2 : 3);
    size_t height = view_fits(look) ? look->rows - taken : 0;
    struct sheet sheet = {.look = *look, .tight = true};
    render_subject(&sheet, view->subject);
    /* Gaps are for a prompt that has room to spare. */
    if (sheet.count + MOST_GAPS <= height) {
        sheet_free(&sheet);
        render_subject(&sheet, view->subject);
    }
    pager_set(&view->pager, sheet, height);
}

struct key_state view_key_state(const struct view *view)
{
    const struct pager *pager = &view->pager;
    bool is_request = view->subject->kind == SUBJECT_REQUEST;
    return (struct key_state){
        .may_grant = view->subject->targets.grantable != NULL,
        .may_try_one = is_request && view->subject->targets.count > 1,
        .may_explain = is_request,
        .needs_space = view->needs_space,
        .all_shown = pager->height > 0 && pager_shows_the_rest(pager),
        .has_next = pager_end(pager) < pager->sheet.count,
        .has_previous = pager->top > 0,
        .first_drawn_at = view->first_drawn_at,
        .page_drawn_at = view->page_drawn_at,
    };
}

bool view_takes_text(const struct view *view)
{
    return view->subject && view->mode != VIEW_KEYS && view->mode != VIEW_HELP;
}

/* `text` is the console's own ASCII. */
static void add_plain(struct sheet *panel, enum style style, const char *text)
{
    struct buf row = {};
    add_styled(&row, &panel->look, style, text, strnlen(text, panel->look.columns));
    sheet_add_row(panel, row.data);
    buf_free(&row);
}

static void add_dashes(struct buf *row, const struct look *look, enum style style, size_t count)
{
    struct buf dashes = {};
    while (count-- > 0)
        buf_puts(&dashes, look->utf8 ? "\u2500" : "-");
    add_styled(row, look, style, buf_text(&dashes), dashes.len);
    buf_free(&dashes);
}

/* A line across the terminal, with the console's own ASCII in it. Frees `text`. */
static void add_rule(struct sheet *panel, enum style line_style, enum style style, struct buf *text)
{
    const struct look *look = &panel->look;
    size_t length = MIN(text->len, look->columns - 4);
    struct buf row = {};
    add_dashes(&row, look, line_style, 2);
    buf_putc(&row, ' ');
    add_styled(&row, look, style, buf_text(text), length);
    buf_putc(&row, ' ');
    add_dashes(&row, look, line_style, look->columns - 4 - length);
    sheet_add_row(panel, row.data);
    buf_free(&row);
    buf_free(text);
}

static void add_keys(struct sheet *panel, const struct key_label *labels, size_t count,
                     const struct key_state *state)
{
    struct buf row = {};
    size_t width = 0;
    for (size_t i = 0; i < count; i++) {
        if (labels[i].key && !key_is_offered(state, labels[i].key))
            continue;
        bool is_wide = panel->look.columns >= WIDE_COLUMNS || !labels[i].narrow;
        const char *words = is_wide ? labels[i].wide : labels[i].narrow;
        size_t needed = strlen(labels[i].name) + 1 + strlen(words);
        if (width > 0 && width + 2 + needed > panel->look.columns) {
            sheet_add_row(panel, row.data);
            buf_truncate(&row, 0);
            width = 0;
        }
        buf_puts(&row, width > 0 ? "  " : "");
        add_styled(&row, &panel->look, STYLE_STRONG, labels[i].name, strlen(labels[i].name));
        buf_printf(&row, " %s", words);
        width += needed + (width > 0 ? 2 : 0);
    }
    sheet_add_row(panel, buf_text(&row));
    buf_free(&row);
}

static void add_prompt_keys(struct sheet *panel, const struct view *view)
{
    enum subject_kind kind = view->subject->kind;
    const char *yes = kind == SUBJECT_INSTALL ? "install" : kind == SUBJECT_KILL ? "kill" : "run";
    const struct key_label labels[] = {
        {'y', "[y]", subject_takes_secret(view->subject) ? "type it, and run" : yes, yes},
        {'a', "[a]", "run and grant", "grant"},
        {'c', "[c]", "one host first", "try one"},
        {' ', "[Space]", view->needs_space ? "go on" : "next page", view->needs_space ? NULL : "more"},
        {'b', "[b]", "back", NULL},
        {'n', "[n]", kind == SUBJECT_KILL ? "let it run" : "deny", NULL},
        {'m', "[m]", "say why", NULL},
        {0, "[?]", "help", NULL},
    };
    struct key_state state = view_key_state(view);
    if (view->needs_space)
        add_plain(panel, STYLE_WARNING, "This is a new prompt: Space first.");
    add_keys(panel, labels, COUNT_OF(labels), &state);
}

/* The end of the message, as much as fits. Two columns a character is the worst case. */
static void add_message(struct buf *row, const struct look *look, const struct secret *typed)
{
    struct buf safe = {};
    words_prose(&safe, typed->data, typed->len, look->utf8);
    size_t room = look->columns - strlen("Message: _") - 2;
    size_t from = safe.len > room ? text_cut(safe.data, safe.len, safe.len - room) : 0;
    buf_printf(row, "%s_", buf_text(&safe) + from);
    buf_free(&safe);
}

static void add_entry(struct sheet *panel, const struct view *view)
{
    const char *question = view->mode == VIEW_MESSAGE  ? "Message: "
                           : view->mode == VIEW_SECRET ? "Type the secret: "
                           : view->subject->question   ? "Your answer: "
                                                       : "sudo password: ";
    struct buf row = {};
    add_styled(&row, &panel->look, STYLE_STRONG, question, strlen(question));
    if (view->mode == VIEW_MESSAGE)
        add_message(&row, &panel->look, view->typed);
    else
        add_styled(&row, &panel->look, STYLE_DIM, "(not shown)", strlen("(not shown)"));
    sheet_add_row(panel, row.data);
    buf_free(&row);
    const struct key_label labels[] = {
        {0, "[Enter]", view->mode == VIEW_MESSAGE ? "deny" : "send", NULL},
        {0, "[Esc]", view->mode == VIEW_MESSAGE ? "back" : "cancel", NULL},
    };
    add_keys(panel, labels, COUNT_OF(labels), NULL);
}

static void add_count(struct buf *text, const struct look *look, size_t count, const char *what)
{
    size_t before = text->len;
    if (count > 0)
        buf_printf(text, ", %zu %s", count, what);
    if (text->len > look->columns - 4)
        buf_truncate(text, before);
}

/* This is said in the rule, so that the row with the question is written only once. */
static const char *hint_for(const struct view *view, const struct surroundings *around)
{
    if (!view_takes_text(view))
        return around->key_came_too_soon ? "too soon: press again" : NULL;
    if (view->typed_too_much)
        return "too long: Ctrl-U";
    return view->mode != VIEW_MESSAGE && view->typed->len > 0 ? "typing" : NULL;
}

static void add_status_rule(struct sheet *panel, const struct view *view, const struct surroundings *around)
{
    const struct pager *pager = &view->pager;
    const char *hint = hint_for(view, around);
    struct buf text = {};
    buf_printf(&text, "%2d s left", around->seconds_left);
    if (hint) {
        buf_printf(&text, ", %s", hint);
    } else if (pager->sheet.count > pager->height) {
        size_t page = (pager->top + pager->height - 1) / pager->height + 1;
        size_t later = (pager->sheet.count - pager_end(pager) + pager->height - 1) / pager->height;
        buf_printf(&text, ", page %zu/%zu", page, page + later);
    }
    size_t grants = around->status->grants.count;
    add_count(&text, &panel->look, around->waiting, "waiting");
    add_count(&text, &panel->look, grants, grants == 1 ? "grant" : "grants");
    add_count(&text, &panel->look, around->status->running.count, "running");
    add_rule(panel, STYLE_DIM, hint || around->seconds_left <= 10 ? STYLE_WARNING : STYLE_PLAIN, &text);
}

static void add_rows(struct sheet *panel, const struct sheet *sheet, size_t from, size_t to)
{
    for (size_t i = from; i < MIN(to, sheet->count); i++)
        sheet_add_row(panel, sheet_row(sheet, i));
}

static void add_prompt(struct sheet *panel, const struct view *view, const struct surroundings *around)
{
    struct buf title = {};
    enum style style = render_title(&title, view->subject);
    add_rule(panel, style, style, &title);
    if (view->mode == VIEW_HELP) {
        struct sheet help = {.look = panel->look};
        render_help(&help);
        add_rows(panel, &help, 0, view->pager.height + 1);
        sheet_free(&help);
    } else {
        add_rows(panel, &view->pager.sheet, view->pager.top, pager_end(&view->pager));
    }
    add_status_rule(panel, view, around);
    if (view->mode == VIEW_HELP)
        add_keys(panel, &(struct key_label){0, "[Space]", "back to the prompt", NULL}, 1, NULL);
    else if (view_takes_text(view))
        add_entry(panel, view);
    else
        add_prompt_keys(panel, view);
}

static void add_status_lines(struct sheet *panel, struct pen pen, const struct strlist *lines)
{
    struct sheet list = {.look = panel->look};
    size_t shown = lines->count > MOST_STATUS_LINES ? MOST_STATUS_LINES - 1 : lines->count;
    for (size_t i = 0; i < shown; i++) {
        size_t first = list.count;
        sheet_prose(&list, pen, lines->items[i], strnlen(lines->items[i], KIB));
        add_rows(panel, &list, first, first + 2);
    }
    sheet_free(&list);
    if (shown < lines->count)
        sheet_say(panel, (struct pen){.style = STYLE_DIM}, "and %zu more", lines->count - shown);
}

static void add_idle(struct sheet *panel, const struct console_status *status)
{
    struct buf text = {};
    buf_puts(&text, "No request waits");
    add_rule(panel, STYLE_DIM, STYLE_DIM, &text);
    struct sheet lists = {.look = panel->look};
    add_status_lines(&lists, (struct pen){"granted", .style = STYLE_WARNING}, &status->grants);
    add_status_lines(&lists, (struct pen){.label = "linking"}, &status->linking);
    add_status_lines(&lists, (struct pen){"running", .mark = MARK_QUOTED}, &status->running);
    add_rows(panel, &lists, 0, panel->look.rows - 6);
    sheet_free(&lists);
    static const struct key_label labels[] = {
        {0, "[r]", "revoke grants", "revoke"},
        {0, "[x]", "stop everything", "stop"},
        {0, "[q]", "quit", NULL},
        {0, "[?]", "help", NULL},
    };
    add_keys(panel, labels, COUNT_OF(labels), NULL);
}

static void add_banner(struct sheet *panel, const char *through)
{
    struct buf text = {};
    if (panel->look.columns >= WIDE_COLUMNS)
        buf_printf(&text, "INJECTABLE TERMINAL: any program of yours can press keys here, through %s",
                   through);
    else
        buf_printf(&text, "INJECTABLE TERMINAL (%s)", through);
    add_plain(panel, STYLE_WARNING, text.data);
    buf_free(&text);
}

struct sheet view_panel(const struct view *view, const struct look *look, const struct surroundings *around)
{
    struct sheet panel = {.look = *look};
    if (!view_fits(look)) {
        add_plain(&panel, STYLE_WARNING, "Enlarge this window");
        return panel;
    }
    if (around->injectable_through)
        add_banner(&panel, around->injectable_through);
    if (view->subject)
        add_prompt(&panel, view, around);
    else
        add_idle(&panel, around->status);
    return panel;
}
