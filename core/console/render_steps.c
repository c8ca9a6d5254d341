/* The steps of a request, exactly as they will run (C1). */
#include "core/console/render.h"
#include "core/console/words.h"
#include "core/request/advice.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define NOTE_WORD_BYTES 40

static const struct pen note = {.label = "note", .style = STYLE_WARNING, .loud_label = true};

/* `before` and `after` are the console's words. */
static void render_word(struct sheet *sheet, struct pen pen, const char *before, const char *word,
                        const char *after)
{
    struct buf text = {};
    buf_puts(&text, before);
    words_quote(&text, word);
    buf_puts(&text, after);
    sheet_exact(sheet, pen, &text);
    buf_free(&text);
    render_reading(sheet, word, strlen(word));
}

/* A path stands in for the name only if all hosts agree and it ends in that name, so it hides nothing. */
static bool path_stands_in(const struct program_facts *program, const char *name)
{
    const char *path = program->paths.items[0].value;
    return program->paths.count == 1 && (strcmp(path, name) == 0 || strcmp(basename(path), name) == 0);
}

static void render_program(struct sheet *sheet, const struct program_facts *program, const char *name)
{
    struct buf text = {};
    for (size_t i = 0; !path_stands_in(program, name) && i < program->paths.count; i++) {
        const struct alike *group = &program->paths.items[i];
        if (group->hosts) {
            buf_puts(&text, "on ");
            words_prose(&text, group->hosts, strlen(group->hosts), false);
            buf_puts(&text, ", ");
        }
        words_quote(&text, name);
        buf_puts(&text, group->value[0] ? " is " : " is looked up when the step starts");
        if (group->value[0])
            words_quote(&text, group->value);
        sheet_exact(sheet, (struct pen){.label = "program", .style = i > 0 ? STYLE_WARNING : STYLE_PLAIN},
                    &text);
    }
    if (program->through_env_on)
        sheet_say(sheet, (struct pen){.label = "note"},
                  "on %s it starts through /usr/bin/env, to set cwd or env", program->through_env_on);
    if (program->writable_on) {
        words_quote(&text, name);
        sheet_say(sheet, (struct pen){.label = "WARNING", .style = STYLE_ALARM, .loud_label = true},
                  "on %s the login user can overwrite this privileged program: %s", program->writable_on,
                  text.data);
    }
    buf_free(&text);
}

static void render_pipeline(struct sheet *sheet, struct pen pen, const struct strlist *stages, size_t count,
                            const struct program_facts *programs)
{
    struct buf text = {};
    struct buf reading = {};
    for (size_t stage = 0; stage < count; stage++) {
        for (size_t i = 0; i < stages[stage].count; i++) {
            const char *word = stages[stage].items[i];
            const char *gap = i > 0 ? " " : stage > 0 ? " | " : "";
            buf_puts(&reading, gap);
            buf_puts(&reading, word);
            buf_puts(&text, gap);
            bool resolved = i == 0 && path_stands_in(&programs[stage], word);
            words_quote(&text, resolved ? programs[stage].paths.items[0].value : word);
        }
    }
    pen.mark = MARK_COMMAND;
    sheet_exact(sheet, pen, &text);
    render_reading(sheet, reading.data, reading.len);
    buf_free(&text);
    buf_free(&reading);
    for (size_t stage = 0; stage < count; stage++)
        render_program(sheet, &programs[stage], stages[stage].items[0]);
}

static void render_read(struct sheet *sheet, struct pen pen, const struct file_step *file)
{
    struct buf range = {};
    if (file->offset > 0)
        buf_printf(&range, " from byte %" PRIu64, file->offset);
    if (file->length > 0)
        buf_printf(&range, " for %" PRIu64 " byte%s", file->length, plural(file->length));
    render_word(sheet, pen, "read ", file->path, buf_text(&range));
    buf_free(&range);
}

static void render_source(struct sheet *sheet, const struct source *source)
{
    struct buf text = {};
    render_word(sheet, (struct pen){.label = "source"}, "", source->name, " (unverified name)");
    text_size(&text, source->size);
    if (source->size >= 1000)
        buf_printf(&text, " (%" PRIu64 " bytes)", source->size);
    sheet_exact(sheet, (struct pen){.label = "size"}, &text);
    words_quote(&text, source->sha256);
    sheet_exact(sheet, (struct pen){.label = "SHA-256"}, &text);
    buf_free(&text);
}

static void render_change(struct sheet *sheet, struct pen pen, const struct step *step,
                          const struct program_facts *programs)
{
    const struct file_step *file = &step->file;
    render_word(sheet, pen, step->kind == STEP_EDIT ? "edit " : "write ", file->path, "");
    if (step->kind == STEP_EDIT)
        render_diff(sheet, file->old_text, file->new_text);
    else if (file->source.name)
        render_source(sheet, &file->source);
    else
        render_text(sheet, "text", file->content);
    if (file->mode >= 0)
        sheet_say(sheet,
                  (struct pen){.label = "mode", .style = file->mode & 06002 ? STYLE_WARNING : STYLE_PLAIN},
                  "%04o%s%s%s", (unsigned)file->mode, file->mode & 04000 ? ", setuid" : "",
                  file->mode & 02000 ? ", setgid" : "", file->mode & 02 ? ", writable by anyone" : "");
    if (file->owner)
        render_word(sheet, (struct pen){.label = "owner"}, "", file->owner, "");
    if (file->validate.count > 0)
        render_pipeline(sheet, (struct pen){.label = "validate"}, &file->validate, 1, programs++);
    if (file->check.count > 0)
        render_pipeline(sheet, (struct pen){.label = "check"}, &file->check, 1, programs);
}

static void render_settings(struct sheet *sheet, const struct step *step, bool secret_on_fd)
{
    for (size_t i = 0; i < step->env.count; i++)
        render_word(sheet, (struct pen){.label = "env"}, "", step->env.items[i], "");
    if (step->cwd)
        render_word(sheet, (struct pen){.label = "cwd"}, "", step->cwd, "");
    if (step->input.data)
        render_text(sheet, "stdin", step->input);
    if (step->takes_secret)
        sheet_say(sheet, (struct pen){.label = "secret", .style = STYLE_WARNING, .loud_label = true}, "%s",
                  step->kind != STEP_COMMAND ? "what you type replaces " SECRET_MARKER
                  : secret_on_fd && step->privileged
                      ? "what you type goes to /dev/fd/3, opened for it by /bin/sh"
                  : secret_on_fd ? "what you type goes to /dev/fd/3"
                                 : "what you type goes to its input");
    if (step->keep_going)
        sheet_say(sheet, (struct pen){.label = "on error"}, "keep going");
}

static bool validate_is_blind(const struct file_step *file)
{
    for (size_t i = 1; i < file->validate.count; i++)
        if (strstr(file->validate.items[i], "{}"))
            return false;
    return file->validate.count > 0;
}

static void render_notes(struct sheet *sheet, const struct step *step)
{
    if (step->kind == STEP_REBOOT)
        sheet_say(sheet, note, "the host reboots; any later steps run when it is back");
    if (validate_is_blind(&step->file))
        sheet_say(sheet, note, "validate has no {}, so it does not see the new text");
    if (step->file.path && step->takes_secret && !step->privileged)
        sheet_say(sheet, note, "anything that runs as the login user can then read the secret in this file");
    if (!step->takes_secret && step_holds_marker(step))
        sheet_say(sheet, note, "no secret is asked for, so " SECRET_MARKER " is written as it stands");
    const char *interpreter = step_inline_interpreter(step);
    if (interpreter)
        sheet_say(sheet, note, "%s is given inline code, which can do anything", interpreter);
    const char *word = step_literal_shell_word(step);
    if (word) {
        struct buf quoted = {};
        size_t length = text_cut(word, strlen(word), NOTE_WORD_BYTES);
        text_quote(&quoted, word, length);
        sheet_say(sheet, note, "no shell expands %s%s: it is passed literally", quoted.data,
                  word[length] ? "..." : "");
        buf_free(&quoted);
    }
}

static void render_step(struct sheet *sheet, const struct request_fields *fields, size_t index,
                        const struct program_facts *programs)
{
    const struct step *step = &fields->steps[index];
    bool numbered = fields->step_count > 1;
    struct pen pen = {.label = step->file.path ? "file" : "run", .style = STYLE_STRONG};
    char label[32];
    if (numbered) {
        snprintf(label, sizeof(label), "%zu.%s", index + 1,
                 step_is_root(step) ? " ROOT"
                 : step->privileged ? " sudo"
                                    : "");
        pen = (struct pen){label, .style = step->privileged ? STYLE_ALARM : STYLE_STRONG, .loud_label = true};
    }
    if (!step->file.path)
        render_pipeline(sheet, pen, step->stages, step->stage_count, programs);
    else if (step->kind == STEP_READ)
        render_read(sheet, pen, &step->file);
    else
        render_change(sheet, pen, step, programs);
    if (numbered && step->run_as && !step_is_root(step))
        render_word(sheet, (struct pen){.label = "as", .style = STYLE_WARNING}, "", step->run_as, "");
    render_settings(sheet, step, fields->secret_on_fd);
    render_notes(sheet, step);
}

void render_steps(struct sheet *sheet, const struct subject *subject)
{
    const struct request_fields *fields = request_fields(subject->request);
    size_t program = 0;
    for (size_t i = 0; i < fields->step_count; i++) {
        render_step(sheet, fields, i, subject->targets.programs + program);
        program += step_command_count(&fields->steps[i]);
    }
}
