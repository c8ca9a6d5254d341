/* Titles, and the prompts that are not for a request. */
#include "core/console/render.h"

#include "core/base/text.h"
#include "core/base/version.h"
#include "core/request/describe.h"
#include "core/wire/greeting.h"

#include <stdlib.h>

#define REMINDER_BYTES 200

static enum style request_title(struct buf *out, const struct subject *subject)
{
    bool root = subject_is_root(subject);
    bool privileged = request_fields(subject->request)->privileged;
    if (subject_takes_secret(subject))
        buf_puts(out, root ? "As ROOT with a secret" : "Run with a secret");
    else if (subject_is_partly_root(subject))
        buf_puts(out, "Run partly as ROOT");
    else
        buf_puts(out, root ? "Run as ROOT" : privileged ? "Run as another user" : "Run unprivileged");
    buf_printf(out, " on %zu host%s", subject->targets.count, plural(subject->targets.count));
    return root ? STYLE_ALARM : privileged || subject_takes_secret(subject) ? STYLE_WARNING : STYLE_STRONG;
}

enum style render_title(struct buf *out, const struct subject *subject)
{
    if (subject->kind == SUBJECT_REQUEST)
        return request_title(out, subject);
    if (subject->kind == SUBJECT_INSTALL) {
        buf_puts(out, "Install the gate?");
        return STYLE_STRONG;
    }
    if (subject->kind == SUBJECT_KILL) {
        buf_puts(out, "Kill what still runs?");
        return STYLE_ALARM;
    }
    if (subject->question)
        buf_puts(out, "A host asks a question");
    else
        buf_printf(out, "Password for %zu host%s", subject->targets.count, plural(subject->targets.count));
    return STYLE_WARNING;
}

void render_asker(struct sheet *sheet, const struct asker *asker)
{
    struct pen pen = {.label = "from"};
    if (asker->pid <= 0) {
        sheet_say(sheet, pen, "client %u, user %s, process unknown", asker->number, asker->user);
        return;
    }
    /* A process chooses its own name. */
    char *words = xasprintf("client %u, user %s, pid %d", asker->number, asker->user, (int)asker->pid);
    sheet_cite(sheet, pen, words, asker->process);
    free(words);
}

static void render_install(struct sheet *sheet, const struct subject *subject)
{
    render_asker(sheet, &subject->asker);
    if (subject->missing)
        sheet_say(sheet, (struct pen){.label = "no gate", .style = STYLE_STRONG}, "%s", subject->missing);
    if (subject->stale)
        sheet_say(sheet, (struct pen){.label = "replace", .style = STYLE_STRONG}, "%s (another version)",
                  subject->stale);
    sheet_say(sheet, (struct pen){.label = "install"},
              "fleetgated " FLEETGATE_VERSION " in ~/" GATE_FOLDER_IN_HOME "/, as the login user");
    sheet_say(sheet, (struct pen){.label = "then", .style = STYLE_DIM},
              "the request gets a prompt of its own");
}

static void render_password(struct sheet *sheet, const struct subject *subject)
{
    struct buf command = {};
    describe_request(&command, subject->request, REMINDER_BYTES);
    render_asker(sheet, &subject->asker);
    sheet_prose(sheet, (struct pen){.label = "approved", .mark = MARK_QUOTED}, buf_text(&command),
                command.len);
    buf_free(&command);
    sheet_say(sheet, (struct pen){.label = "goes to", .style = STYLE_STRONG}, "%s", subject->targets.hosts);
    if (subject->question) {
        sheet_say(sheet, (struct pen){.label = "it asks", .mark = MARK_QUOTED}, "%s", subject->question);
        sheet_say(sheet, (struct pen){.label = "note", .style = STYLE_WARNING},
                  "those are the host's words, not fleetgate's");
    } else if (subject->targets.count > 1) {
        sheet_say(sheet, (struct pen){.style = STYLE_DIM},
                  "one host first, and no further once one rejects it");
    }
    if (subject->whose)
        sheet_say(sheet, (struct pen){.label = "it asks", .mark = MARK_QUOTED}, "%s", subject->whose);
    if (subject->rejected_by)
        sheet_say(sheet, (struct pen){.label = "wrong", .style = STYLE_BAD, .loud_label = true},
                  "%s rejected the last one", subject->rejected_by);
}

static void render_kill(struct sheet *sheet, const struct subject *subject)
{
    for (size_t i = 0; i < subject->running.count; i++)
        sheet_say(sheet, (struct pen){.label = "running", .mark = MARK_QUOTED}, "%s",
                  subject->running.items[i]);
    sheet_say(sheet, (struct pen){.label = "note", .style = STYLE_WARNING},
              "a command that is killed may leave its work half done");
}

void render_subject(struct sheet *sheet, const struct subject *subject)
{
    static void (*const renderers[])(struct sheet *, const struct subject *) = {
        [SUBJECT_REQUEST] = render_request,
        [SUBJECT_INSTALL] = render_install,
        [SUBJECT_PASSWORD] = render_password,
        [SUBJECT_KILL] = render_kill,
    };
    renderers[subject->kind](sheet, subject);
}

void render_help(struct sheet *sheet)
{
    static const char *const keys[][2] = {
        {"y", "run the request, once all of it has been on screen"},
        {"a", "run it, and stop asking for this client's unprivileged commands"},
        {"c", "run it on one host, show the result, and ask again for the rest"},
        {"n", "deny it; so do Enter and Esc"},
        {"m", "deny it, with a message for the agent"},
        {"Space, b", "next page, previous page"},
        {"r", "revoke all grants"},
        {"x", "stop: deny and revoke everything, then offer to kill"},
        {"q", "quit; what runs goes on"},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        sheet_say(sheet, (struct pen){.label = keys[i][0], .loud_label = true}, "%s", keys[i][1]);
    sheet_say(sheet, (struct pen){.label = "the mark", .mark = MARK_QUOTED, .style = STYLE_DIM},
              "stands before a client's or host's text");
}
