#include "core/client/report.h"

#include "core/base/text.h"
#include "core/client/quoting.h"
#include "core/client/reply.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MESSAGE_LIMIT 1100
#define LABEL_WIDTH 100
#define MOST_NOTES 4
#define NOTE_LIMIT 300

static const char *const endings[] = {
    [OUTCOME_OK] = "ok",
    [OUTCOME_DENIED] = "denied by the operator",
    [OUTCOME_TIMEOUT] = "timeout, nobody answered the prompt",
    [OUTCOME_INVALID] = "invalid request",
    [OUTCOME_REFUSED] = "refused",
    [OUTCOME_HOST_KEY] = "host_key (not trusted), so it did not run",
    [OUTCOME_UNREACHABLE] = "unreachable, so it did not run",
    [OUTCOME_NOT_STARTED] = "not_started",
    [OUTCOME_SKIPPED] = "skipped",
    [OUTCOME_KILLED] = "killed",
    [OUTCOME_LOST] = "lost: it started, and its end is not known yet",
};

void report_progress(struct buf *out, json_object *event)
{
    int64_t total = js_int(event, "total"), failed = js_int(event, "failed");
    if (field_is(event, "phase", "waiting"))
        buf_puts(out, "waiting for the operator's approval");
    else
        buf_puts(out, field_is(event, "phase", "connecting") ? "connecting" : "running");
    if (total > 1 && js_int(event, "done") > 0)
        buf_printf(out, ", %" PRId64 " of %" PRId64 " done", js_int(event, "done"), total);
    if (failed > 0)
        buf_printf(out, ", %" PRId64 " failed", failed);
    if (js_int(event, "to_send") > 0 && js_int(event, "sent") > 0) {
        buf_puts(out, ", sent ");
        text_size(out, (uint64_t)js_int(event, "sent"));
        buf_puts(out, " of ");
        text_size(out, (uint64_t)js_int(event, "to_send"));
    }
}

static void add_share(struct buf *out, const char *verdict, size_t hosts, const struct tally *tally,
                      json_object *reply)
{
    buf_printf(out, "%s on ", verdict);
    if (tally->total == 1)
        quote_brief(out, field_text(field_item(reply, "groups", 0), "hosts"), LABEL_WIDTH);
    else
        buf_printf(out, "%zu of %zu hosts", hosts, tally->total);
}

static size_t successful_groups(json_object *reply)
{
    size_t count = 0;
    json_object *group;
    for (size_t i = 0; (group = field_item(reply, "groups", i)); i++)
        count += field_is(group, "status", "ok") && js_int(group, "exit_code") == 0;
    return count;
}

static void add_counts(struct buf *out, const struct tally *tally, json_object *reply)
{
    size_t succeeded = tally_succeeded(tally), lost = tally->outcomes[OUTCOME_LOST];
    size_t skipped = tally->outcomes[OUTCOME_SKIPPED];
    size_t failed = tally->total - succeeded - skipped;
    if (succeeded == tally->total)
        add_share(out, "OK", succeeded, tally, reply);
    else if (failed == 0)
        add_share(out, "SKIPPED", skipped, tally, reply);
    else if (lost == failed)
        add_share(out, "END UNKNOWN", failed, tally, reply);
    else
        add_share(out, tally->outcomes[OUTCOME_KILLED] == failed ? "KILLED" : "FAILED", failed, tally, reply);
    if (failed > 0 && skipped > 0)
        buf_printf(out, ", %zu skipped", skipped);
    if (tally_nothing_ran(tally))
        buf_puts(out, "; nothing ran");
    if (successful_groups(reply) > 1)
        buf_printf(out, "; the hosts that succeeded differ, with %zu results", successful_groups(reply));
}

void report_headline(struct buf *out, json_object *reply)
{
    struct tally tally = reply_tally(reply);
    if (field_is(reply, "status", "pending")) {
        buf_puts(out, "PENDING: ");
        report_progress(out, reply);
    } else if (tally_nothing_ran(&tally) && tally.outcomes[OUTCOME_DENIED] > 0) {
        buf_puts(out, "DENIED by the operator; nothing ran");
    } else if (tally_nothing_ran(&tally) && tally.outcomes[OUTCOME_TIMEOUT] > 0) {
        buf_puts(out, "TIMEOUT: nobody answered the prompt; nothing ran");
    } else {
        add_counts(out, &tally, reply);
    }
}

void report_cancellation(struct buf *out, json_object *reply)
{
    struct tally tally = reply_tally(reply);
    if (tally.pending + tally.outcomes[OUTCOME_LOST] > 0)
        buf_puts(out, "NOT CONFIRMED: it may still run. ");
    else if (tally_nothing_ran(&tally) ||
             tally.outcomes[OUTCOME_KILLED] + tally.outcomes[OUTCOME_SKIPPED] > 0)
        buf_puts(out, "CANCELLED: nothing of it runs now. ");
    else
        buf_puts(out, "TOO LATE to cancel: it had already ended. ");
}

const char *step_signal_name(json_object *step)
{
    json_object *stage;
    for (size_t i = 0; (stage = field_item(step, "stages", i)); i++)
        if (js_int(stage, "signal") > 0 && js_int(stage, "exit_code") == js_int(step, "exit_code"))
            return strsignal((int)js_int(stage, "signal"));
    return NULL;
}

bool step_did_not_start(json_object *step)
{
    return field_is(step, "cause", "not_started");
}

void report_ending(struct buf *out, json_object *group)
{
    if (field_is(group, "status", "pending")) {
        buf_puts(out, "pending");
        return;
    }
    enum outcome outcome = result_outcome(group);
    size_t steps = js_length(js_member(group, "steps", json_type_array));
    if (outcome != OUTCOME_OK || steps == 0) {
        buf_puts(out, endings[outcome]);
        return;
    }
    buf_printf(out, "exit %" PRId64, js_int(group, "exit_code"));
    size_t failed = steps;
    while (failed > 0 && js_int(field_item(group, "steps", failed - 1), "exit_code") == 0)
        failed--;
    const char *signal_name = failed > 0 ? step_signal_name(field_item(group, "steps", failed - 1)) : NULL;
    if (signal_name)
        buf_printf(out, " (signal: %s)", signal_name);
    if (failed > 0 && step_did_not_start(field_item(group, "steps", failed - 1)))
        buf_printf(out, ", as step %zu did not start", failed);
    else if (failed > 0 && steps > 1)
        buf_printf(out, " in step %zu", failed);
}

/* A message may quote a host, or come from one. */
static void add_message(struct buf *out, const char *mark, json_object *object)
{
    if (field_is(object, "message", ""))
        return;
    buf_puts(out, mark);
    quote_brief(out, field_text(object, "message"), MESSAGE_LIMIT);
    buf_putc(out, '\n');
}

static void add_stream(struct report *report, json_object *group, json_object *holder, const char *name,
                       const char *title)
{
    json_object *stream = js_member(holder, name, json_type_object);
    if (js_int(stream, "size") <= 0 || report->text.len > report->text_limit)
        return;
    struct excerpt excerpt = {
        .host = field_text(group, "first"),
        .title = title,
        .of_stderr = strcmp(name, "stderr") == 0,
        .offset = (uint64_t)js_int(stream, "offset"),
        .size = (uint64_t)js_int(stream, "size"),
    };
    field_decode(&excerpt.head, stream, "head");
    field_decode(&excerpt.tail, stream, "tail");
    report->add_excerpt(report, &excerpt);
    buf_free(&excerpt.head);
    buf_free(&excerpt.tail);
}

void report_streams(struct report *report, json_object *group, json_object *step)
{
    add_stream(report, group, step, "stdout", "stdout");
    json_object *stage;
    for (size_t i = 0; (stage = field_item(step, "stages", i)); i++) {
        char title[48];
        snprintf(title, sizeof(title), "stderr of stage %zu", i + 1);
        add_stream(report, group, stage, "stderr", field_item(step, "stages", 1) ? title : "stderr");
    }
}

static void add_step_heading(struct report *report, json_object *step, size_t index)
{
    json_object *label = field_item(report->reply, "labels", index);
    buf_printf(&report->text, "-- step %zu, ", index + 1);
    if (step_did_not_start(step))
        buf_puts(&report->text, "did not start: ");
    else if (js_member(step, "exit_code", json_type_int))
        buf_printf(&report->text, "exit %" PRId64 ": ", js_int(step, "exit_code"));
    else
        buf_puts(&report->text, "not ended: ");
    quote_brief(&report->text, label ? json_object_get_string(label) : "", LABEL_WIDTH);
    buf_putc(&report->text, '\n');
}

static void add_file(struct buf *out, json_object *file)
{
    if (!file)
        return;
    buf_puts(out, "file ");
    quote_brief(out, field_text(file, "state"), LABEL_WIDTH);
    if (field_is(file, "state", "unchanged"))
        buf_puts(out, " (already so)");
    if (!field_is(file, "state", "failed") && !field_is(file, "state", "restored"))
        buf_printf(out, ", %" PRId64 " byte%s", js_int(file, "size"), plural((size_t)js_int(file, "size")));
    buf_puts(out, field_is(file, "path", "") ? "" : ":\n" DATA_MARK);
    quote_brief(out, field_text(file, "path"), NOTE_LIMIT);
    buf_putc(out, '\n');
    add_message(out, DATA_MARK, file);
}

static void add_stage_codes(struct buf *out, json_object *step)
{
    if (js_int(step, "exit_code") == 0 || !field_item(step, "stages", 1))
        return;
    buf_puts(out, "the stages' exit codes:");
    json_object *stage;
    for (size_t i = 0; (stage = field_item(step, "stages", i)); i++)
        buf_printf(out, " %" PRId64, js_int(stage, "exit_code"));
    buf_putc(out, '\n');
}

static void add_steps(struct report *report, json_object *group)
{
    size_t planned = js_length(js_member(report->reply, "labels", json_type_array)), ran = 0;
    for (json_object *step; (step = field_item(group, "steps", ran)); ran++) {
        bool is_last = !field_item(group, "steps", ran + 1);
        if (report->only_failed_steps && js_int(step, "exit_code") == 0 && !is_last)
            continue;
        if (planned > 1)
            add_step_heading(report, step, ran);
        add_file(&report->text, js_member(step, "file", json_type_object));
        add_message(&report->text, DATA_MARK, step);
        add_stage_codes(&report->text, step);
        report_streams(report, group, step);
    }
    if (ran > 0 && ran < planned && field_is(group, "status", "ok"))
        buf_printf(&report->text, "-- %zu later step%s did not run\n", planned - ran, plural(planned - ran));
}

void report_group(struct report *report, json_object *group)
{
    buf_puts(&report->text, "== ");
    quote_brief(&report->text, field_text(group, "hosts"), report->hosts_limit);
    if (js_int(group, "count") > 1)
        buf_printf(&report->text, " (%" PRId64 " hosts)", js_int(group, "count"));
    buf_puts(&report->text, ": ");
    report_ending(&report->text, group);
    buf_putc(&report->text, '\n');
    /* No gate can cause a denial or a timeout. Where it ran, each step has its own message. */
    if (!field_is(group, "status", "ok"))
        add_message(&report->text, field_is(group, "status", "error") ? DATA_MARK : "", group);
    add_steps(report, group);
}

void report_notes(struct report *report)
{
    json_object *note;
    for (size_t i = 0; i < MOST_NOTES && (note = field_item(report->reply, "notes", i)); i++) {
        buf_puts(&report->text, "Note: ");
        quote_brief(&report->text, json_object_get_string(note), NOTE_LIMIT);
        buf_putc(&report->text, '\n');
    }
}
