/*
 * Three bytes for the terminal and the prompt's kind, a line with a request, and lines for what hosts say.
 * No page holds a control character or a forged cue, or overflows the terminal (C1, C6).
 */
#include "core/console/render.h"
#include "core/console/view.h"
#include "core/console/words.h"
#include "tests/fuzz/support.h"

#include <stdio.h>
#include <uniwidth.h>

#define MOST_PROGRAMS (REQUEST_MOST_STEPS * STEP_MOST_STAGES)

static void check_row(const char *row, const struct look *look)
{
    assert(is_harmless(row) && !strchr(row, '\t'));
    assert(look->utf8 || is_printable_ascii(row, strlen(row)));
    assert((size_t)u8_strwidth((const uint8_t *)row, "UTF-8") <= look->columns);
}

static void check_pages(const struct subject *subject, const struct look *look)
{
    struct view view = {.subject = subject};
    struct pager *pager = &view.pager;
    const struct surroundings around = {.status = &(struct console_status){}, .seconds_left = 60};
    view_lay_out(&view, look, false);
    for (size_t i = 0; i < pager->sheet.count; i++) {
        const char *row = sheet_row(&pager->sheet, i);
        check_row(row, look);
        assert(!strcasestr(row, "[y]") && !strcasestr(row, "[a]") && !strcasestr(row, "sudo password"));
    }
    struct sheet panel = view_panel(&view, look, &around);
    assert(panel.count < look->rows);
    bool offers_yes = false;
    for (size_t i = 0; i < panel.count; i++) {
        check_row(sheet_row(&panel, i), look);
        offers_yes |= strstr(sheet_row(&panel, i), "[y]") != NULL;
    }
    assert(offers_yes == (pager->sheet.count <= pager->height));
    sheet_free(&panel);
    sheet_free(&pager->sheet);
}

static void check_shown(const struct sheet *sheet, const char *word)
{
    /* A word that may hold part of a cue is written in another way. */
    if (!word || strchr(word, '[') || strcasestr(word, "password"))
        return;
    struct buf quoted = {};
    text_quote(&quoted, word, strlen(word));
    assert(memmem(sheet->text.data, sheet->text.len, quoted.data, quoted.len));
    buf_free(&quoted);
}

static void check_all_is_shown(const struct subject *subject)
{
    struct sheet sheet = {.look = {.columns = MIB, .colour = true}};
    render_subject(&sheet, subject);
    const struct request_fields *fields = request_fields(subject->request);
    for (const struct step *step = fields->steps; step < fields->steps + fields->step_count; step++) {
        check_shown(&sheet, step->file.path);
        check_shown(&sheet, step->cwd);
        for (size_t i = 0; i < step_command_count(step); i++)
            for (size_t word = 1; word < step_command(step, i)->count; word++)
                check_shown(&sheet, step_command(step, i)->items[word]);
    }
    sheet_free(&sheet);
}

/* `what` comes with its asker and request. The hosts differ in all that `bits` and `said` let them. */
static void make_request_subject(struct subject *subject, struct request_prompt what, char *const *said,
                                 unsigned bits)
{
    static struct program programs[2][MOST_PROGRAMS];
    struct hello hellos[2] = {{.user = "ops"}, {.root = bits & 1}};
    snprintf(hellos[1].user, sizeof(hellos[1].user), "%s", said[1]);
    for (size_t i = 0; i < request_program_count(what.request); i++) {
        programs[0][i] = (struct program){said[2][0] ? said[2] : NULL, bits & 2, bits & 1};
        programs[1][i] = (struct program){.path = said[3][0] ? said[3] : programs[0][i].path};
    }
    const struct offer offers[] = {{.eligible = bits & 32, .allowlisted = bits & 64, .programs = programs[0]},
                                   {.allowlisted = true, .programs = programs[1]}};
    const struct prompt_host hosts[] = {
        {"web01", .hello = &hellos[0], .offer = &offers[0], .local = bits & 4},
        {"web02", .hello = &hellos[1], .offer = &offers[1], .really_this_machine = bits & 4},
        {"web03", .left_out = said[4]},
        {"www", .same_as = "web01"},
    };
    what.hosts = hosts;
    what.host_count = 1 + bits / 8 % COUNT_OF(hosts);
    if (said[5][0]) {
        what.already_ran = said[5];
        what.trial = (struct prompt_trial){"db1", bits & 1, "exit 1", {said[5], strlen(said[5])}};
    }
    subject_of_request(subject, &what);
}

void fuzz(struct text input)
{
    struct look look = {.columns = 36 + take_byte(&input) % 100};
    unsigned shape = take_byte(&input);
    look.rows = 9 + shape / 4;
    look.utf8 = shape & 1;
    unsigned bits = take_byte(&input);
    struct request *request = parse_request(take_line(&input));
    if (!request || request_fields(request)->action != ACTION_EXEC) {
        request_free(request);
        return;
    }
    struct strlist said = {};
    while (said.count < 6)
        strlist_adopt(&said, take_string(&input));
    struct asker asker = {3, (pid_t)strlen(said.items[0]), 1000, "op", ""};
    snprintf(asker.process, sizeof(asker.process), "%s", said.items[0]);

    struct subject subject;
    if (shape & 2) {
        struct password_prompt what = {.asker = &asker, .request = request, .hosts = "web01"};
        what.host_count = 1 + bits % 2;
        what.question = said.items[1][0] ? said.items[1] : NULL;
        what.rejected_by = bits & 2 ? "web01" : NULL;
        subject_of_password(&subject, &what);
    } else {
        make_request_subject(&subject, (struct request_prompt){.asker = &asker, .request = request},
                             said.items, bits);
        check_all_is_shown(&subject);
    }
    check_pages(&subject, &look);
    subject_free(&subject);
    strlist_free(&said);
    request_free(request);
}
