/* A write or an edit: look, compare, send, validate, swap, check. Ending the helper's input undoes it. */
#include "core/base/text.h"
#include "core/gate/file_helper.h"
#include "core/gate/file_steps.h"
#include "core/gate/file_text.h"
#include "core/gate/file_trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EDIT_LIMIT_MIB 64
#define SOURCE_WINDOW (4 * MIB)
#define TIDY_MS 8000 /* for the helper to undo a cancelled step, before it is killed */
#define NAME_DIGITS 12

enum phase {
    LOOKING,
    COMPARING,
    SENDING,
    SHOWING,
    VALIDATING,
    SWAPPING,
    CHECKING,
    ENDING, /* the helper's input is closed */
};

struct change {
    struct task *task;
    const struct file_step *file;
    struct helper *helper;
    struct trial *trial;
    struct event *impatience;
    enum phase phase;

    struct buf old;
    struct new_text text;
    uint64_t size;    /* of the new file */
    uint64_t counted; /* bytes of the old file, and then of the source */
    uint64_t owed_credit;
    struct sha256_ctx digest;

    enum file_state state;
    bool unsure; /* a swap was ordered, and its end has not been heard of */
    bool helper_ended;
    struct problem message;
};

static void note(struct change *change, const char *text)
{
    const char *earlier = change->message.text;
    problem_set(&change->message, "%s%s%s", earlier, earlier[0] ? "; " : "", text);
}

static void finish(struct change *change)
{
    change->phase = ENDING;
    command_close_input(helper_command(change->helper));
}

static void give_up(struct change *change, const char *why)
{
    if (change->phase != ENDING)
        note(change, why);
    finish(change);
}

static void conclude(struct change *change)
{
    const struct file_facts *facts = helper_facts(change->helper);
    if (change->unsure) {
        note(change, "the file is whole, but may be the old or the new one: read it");
        task_lost(change->task, change->message.text);
        return;
    }
    if (change->state == FILE_RESTORED)
        note(change, facts->exists ? "the old file was restored" : "the new file was removed again");
    if (change->state == FILE_CHANGED && facts->links > 1)
        note(change, "the file's other hard links keep the old content");
    bool is_new = change->state == FILE_CHANGED || change->state == FILE_CREATED;
    uint64_t size = is_new || change->state == FILE_UNCHANGED ? change->size : 0;
    helper_end_task(change->helper, change->state, size,
                    change->message.text[0] ? change->message.text : NULL);
}

static void swap(struct change *change)
{
    change->phase = SWAPPING;
    change->unsure = true;
    helper_order(change->helper, "swap %s", change->file->check.count > 0 ? "undecided" : "final");
}

static void keep(struct change *change)
{
    change->unsure = false;
    change->state = helper_facts(change->helper)->exists ? FILE_CHANGED : FILE_CREATED;
    helper_order(change->helper, "keep");
    finish(change);
}

static void on_trial_ended(void *arg, const char *failure)
{
    struct change *change = arg;
    trial_free(change->trial);
    change->trial = NULL;
    if (change->helper_ended)
        conclude(change);
    else if (failure)
        give_up(change, failure);
    else if (change->phase == VALIDATING)
        swap(change);
    else if (change->phase == CHECKING)
        keep(change);
}

static void start_trial(struct change *change, enum phase phase, const struct strlist *words,
                        const char *path)
{
    change->phase = phase;
    change->trial =
        trial_start(change->task, words, path, helper_facts(change->helper)->path, on_trial_ended, change);
}

static void on_said(void *arg, const char *word, const char *path)
{
    struct change *change = arg;
    bool swapped = strcmp(word, "swapped") == 0 && change->unsure;
    if (strcmp(word, "shown") == 0 && change->phase == SHOWING) {
        start_trial(change, VALIDATING, &change->file->validate, path);
    } else if (swapped && change->file->check.count == 0) {
        keep(change);
    } else if (swapped && change->phase == SWAPPING) {
        start_trial(change, CHECKING, &change->file->check, path);
    } else if (strcmp(word, "restored") == 0) {
        change->unsure = false;
        change->state = FILE_RESTORED;
    }
    if (swapped && change->unsure)
        change->state = FILE_CHANGED;
}

static void all_sent(struct change *change)
{
    if (change->file->validate.count == 0) {
        swap(change);
        return;
    }
    change->phase = SHOWING;
    helper_order(change->helper, "show");
}

static bool has_source_digest(struct change *change)
{
    char hex[SHA256_HEX_SIZE];
    sha256_finish_hex(hex, &change->digest);
    return strcmp(hex, change->file->source.sha256) == 0;
}

static void take_source(void *state, const char *data, size_t length)
{
    struct change *change = state;
    if (change->phase != SENDING)
        return;
    length = (size_t)MIN(length, change->size - change->counted);
    change->counted += length;
    sha256_update(&change->digest, length, (const uint8_t *)data);
    command_write(helper_command(change->helper), data, length);
    if (change->counted < change->size)
        return;
    if (has_source_digest(change))
        all_sent(change);
    else
        give_up(change,
                "what arrived does not have the SHA-256 digest that was shown: the source changed after "
                "the prompt; copy it again");
}

static void on_consumed(void *arg, size_t length)
{
    struct change *change = arg;
    if (change->phase != SENDING || (change->owed_credit += length) < SOURCE_WINDOW / 4)
        return;
    task_credit(change->task, change->owed_credit);
    change->owed_credit = 0;
}

static void source_failed(void *state)
{
    struct change *change = state;
    if (change->phase == SENDING)
        give_up(change, "the copy broke off: the link was lost, or the source changed or could not be read; "
                        "copy it again");
}

static void send_new(struct change *change)
{
    const struct file_step *file = change->file;
    char token[TOKEN_SIZE];
    char mode[16] = "keep";
    random_token(token);
    if (file->mode >= 0 || !helper_facts(change->helper)->exists)
        snprintf(mode, sizeof(mode), "%05o",
                 file->mode >= 0             ? (unsigned)file->mode
                 : task_secret(change->task) ? 0600U
                                             : 0644U);
    helper_order(change->helper, "receive %.*s %" PRIu64 " %s %s", NAME_DIGITS, token, change->size, mode,
                 file->owner ? file->owner : "");
    change->phase = SENDING;
    change->counted = 0;
    for (size_t i = 0; i < change->text.count; i++)
        command_lend(helper_command(change->helper), change->text.pieces[i]);
    if (!file->source.name)
        all_sent(change);
    else if (change->size == 0)
        take_source(change, "", 0);
    else
        task_credit(change->task, SOURCE_WINDOW);
}

static bool names_account(const char *wanted, size_t length, const char *name, const char *number)
{
    return length == 0 || (strlen(name) == length && strncmp(wanted, name, length) == 0) ||
           (strlen(number) == length && strncmp(wanted, number, length) == 0);
}

static bool has_wanted_attributes(const struct file_step *file, const struct file_facts *facts)
{
    const char *user = file->owner ? file->owner : "";
    size_t user_length = strcspn(user, ":");
    const char *group = user + user_length + (user[user_length] == ':');
    return (file->mode < 0 || (unsigned)file->mode == facts->mode) &&
           names_account(user, user_length, facts->user, facts->uid) &&
           names_account(group, strlen(group), facts->group, facts->gid);
}

static void compare(struct change *change)
{
    const struct file_step *file = change->file;
    struct text old = {buf_text(&change->old), change->old.len};
    struct problem problem;
    if (file->old_text.data) {
        if (!new_text_edit(&change->text, old, file, task_secret(change->task), &problem)) {
            give_up(change, problem.text);
            return;
        }
        change->size = change->text.size;
    }
    bool same = file->source.name ? has_source_digest(change) : new_text_equals(&change->text, old);
    if (same && has_wanted_attributes(file, helper_facts(change->helper))) {
        change->state = FILE_UNCHANGED;
        finish(change);
    } else {
        send_new(change);
    }
}

static bool on_old_content(void *arg, const char *data, size_t length)
{
    struct change *change = arg;
    if (change->file->source.name)
        sha256_update(&change->digest, length, (const uint8_t *)data);
    else
        buf_add(&change->old, data, length);
    change->counted += length;
    if (change->phase == COMPARING && change->counted == helper_facts(change->helper)->size)
        compare(change);
    return true;
}

static void on_found(void *arg)
{
    struct change *change = arg;
    const struct file_facts *facts = helper_facts(change->helper);
    bool edits = change->file->old_text.data != NULL;
    if (change->phase != LOOKING)
        return;
    if (!edits && (!facts->exists || facts->size != change->size)) {
        send_new(change);
    } else if (!change->file->source.name && facts->size > EDIT_LIMIT_MIB * MIB) {
        problem_set(&change->message, "the file is over an edit's limit of %d MiB; replace it with a copy",
                    EDIT_LIMIT_MIB);
        finish(change);
    } else if (facts->size == 0) {
        compare(change);
    } else {
        /* In one piece, so that no part of it is left behind unwiped. */
        buf_reserve(&change->old, change->file->source.name ? 0 : (size_t)facts->size);
        change->phase = COMPARING;
        helper_expect(change->helper, facts->size);
        helper_order(change->helper, "send");
    }
}

static void on_helper_ended(void *arg, const struct command_end *end, const char *failure)
{
    struct change *change = arg;
    bool done = change->state != FILE_FAILED && !change->unsure;
    /* A refusal before the word "swapped" means that the old file never moved. */
    if (change->state == FILE_FAILED && helper_refused(change->helper))
        change->unsure = false;
    if (failure && !done && (change->phase != ENDING || change->unsure))
        note(change, failure);
    change->phase = ENDING;
    change->helper_ended = true;
    if (end->outcome == OUTCOME_LOST)
        task_lost(change->task, end->problem.text);
    else if (change->trial)
        command_kill(trial_command(change->trial));
    else
        conclude(change);
}

static void on_impatience(evutil_socket_t, short, void *arg)
{
    command_kill(helper_command(((struct change *)arg)->helper));
}

static void cancel(void *state)
{
    struct change *change = state;
    bool untouched = change->phase <= COMPARING;
    /* A swap without a check cannot be taken back, and its result should not say otherwise. */
    if (change->phase != SWAPPING || change->file->check.count > 0)
        give_up(change, "the step was stopped");
    if (change->trial)
        command_kill(trial_command(change->trial));
    timer_start(change->impatience, untouched ? 0 : TIDY_MS);
}

static void resume(void *state)
{
    struct change *change = state;
    if (change->trial)
        command_resume(trial_command(change->trial));
}

static void *start(struct task *task)
{
    static const struct helper_calls calls = {
        .found = on_found,
        .content = on_old_content,
        .said = on_said,
        .consumed = on_consumed,
        .ended = on_helper_ended,
    };
    const struct step *step = task_step(task);
    struct change *change = xcalloc(1, sizeof(*change));
    *change = (struct change){.task = task, .file = &step->file, .state = FILE_FAILED};
    change->impatience = allocated(evtimer_new(task_base(task), on_impatience, change));
    sha256_init(&change->digest);
    if (step->file.content.data)
        new_text_add(&change->text, step->file.content, task_secret(task));
    change->size = step->file.source.name ? step->file.source.size : change->text.size;

    struct problem problem;
    for (size_t i = 0; i < step_command_count(step); i++) {
        if (!task_program(task, i, &problem)) {
            task_not_started(task, problem.text);
            return change;
        }
    }
    change->helper = helper_start(task, &calls, change);
    return change;
}

static void free_state(void *state)
{
    struct change *change = state;
    trial_free(change->trial);
    helper_free(change->helper);
    event_free(change->impatience);
    new_text_free(&change->text);
    buf_wipe(&change->old);
    free(change);
}

const struct step_driver file_change_driver = {
    .start = start,
    .cancel = cancel,
    .resume = resume,
    .data = take_source,
    .data_failed = source_failed,
    .free = free_state,
};
