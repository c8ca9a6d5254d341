#include "core/client/printout.h"

#include "core/base/command.h"
#include "core/base/text.h"
#include "core/client/reply.h"
#include "core/client/report.h"

#include <inttypes.h>
#include <string.h>

#define NO_LIMIT (SIZE_MAX / 2)

struct printer {
    struct connection *connection;
    struct outlet *out;
    struct outlet *err; /* NULL for a report, where output is quoted and all goes to `out` */
    struct quoter quoter;
    uint64_t already_shown; /* of stdout */
    bool titles_stdout;     /* where it follows a message, which is quoted in the same way */
    bool incomplete;
};

static uint64_t first_unshown(const struct printer *printer, const struct excerpt *excerpt, uint64_t from)
{
    return excerpt->of_stderr ? from : MAX(from, printer->already_shown);
}

/* `at` is where the bytes lie in their stream. */
static void put(struct report *report, const struct excerpt *excerpt, const struct buf *bytes, uint64_t at)
{
    struct printer *printer = report->arg;
    if (printer->err) {
        size_t skipped = MIN(bytes->len, first_unshown(printer, excerpt, at) - at);
        outlet_pass(excerpt->of_stderr ? printer->err : printer->out, buf_text(bytes) + skipped,
                    bytes->len - skipped);
        return;
    }
    quoter_add(&printer->quoter, &report->text, buf_text(bytes), bytes->len);
    if (report->text.len > 64 * KIB)
        outlet_flush(printer->out, &report->text);
}

void print_gap(uint64_t length)
{
    complain("%" PRIu64 " bytes in the middle of the output were not kept", length);
}

static void put_gap(struct report *report, uint64_t length)
{
    struct printer *printer = report->arg;
    if (printer->err) {
        print_gap(length);
        return;
    }
    quoter_finish(&printer->quoter, &report->text);
    buf_printf(&report->text, "[%" PRIu64 " bytes were not kept]\n", length);
}

/* Returns where the page starts: at `from`, or later if bytes were dropped. */
static uint64_t fetch(struct report *report, const struct excerpt *excerpt, uint64_t from, struct buf *bytes)
{
    struct printer *printer = report->arg;
    json_object *request =
        new_page_request(field_text(report->reply, "job"), excerpt->host, excerpt->of_stderr, from,
                         MIN(MIB, excerpt->offset + excerpt->size - from));
    struct problem problem;
    json_object *reply = connection_ask_for_page(printer->connection, request, bytes, &problem);
    if (!reply) {
        complain("cannot fetch the rest of the output: %s", problem.text);
        printer->incomplete = true;
        buf_truncate(bytes, 0);
    }
    uint64_t start = (uint64_t)js_int(reply, "offset");
    json_object_put(reply);
    return MAX(start, from);
}

static void put_middle(struct report *report, const struct excerpt *excerpt)
{
    struct printer *printer = report->arg;
    uint64_t end = excerpt->offset + excerpt->size - excerpt->tail.len;
    uint64_t at = first_unshown(printer, excerpt, excerpt->offset + excerpt->head.len);
    while (at < end && !printer->out->error) {
        struct buf bytes = {};
        uint64_t start = printer->incomplete ? end : fetch(report, excerpt, at, &bytes);
        start = bytes.len > 0 ? MIN(start, end) : end;
        if (start > at)
            put_gap(report, start - at);
        buf_truncate(&bytes, MIN(bytes.len, end - start));
        put(report, excerpt, &bytes, start);
        at = start + bytes.len;
        buf_free(&bytes);
    }
}

static void add_excerpt(struct report *report, const struct excerpt *excerpt)
{
    struct printer *printer = report->arg;
    if ((excerpt->of_stderr || printer->titles_stdout) && !printer->err)
        buf_printf(&report->text, "%s:\n", excerpt->title);
    put(report, excerpt, &excerpt->head, excerpt->offset);
    put_middle(report, excerpt);
    put(report, excerpt, &excerpt->tail, excerpt->offset + excerpt->size - excerpt->tail.len);
    quoter_finish(&printer->quoter, &report->text);
}

static struct report report_for(struct printer *printer, json_object *reply)
{
    printer->quoter.mark = DATA_MARK;
    return (struct report){.reply = reply,
                           .hosts_limit = NO_LIMIT,
                           .text_limit = NO_LIMIT,
                           .add_excerpt = add_excerpt,
                           .arg = printer};
}

bool print_folded(struct connection *connection, json_object *reply, struct outlet *out)
{
    struct printer printer = {.connection = connection, .out = out};
    struct report report = report_for(&printer, reply);
    report_headline(&report.text, reply);
    buf_putc(&report.text, '\n');
    json_object *group;
    for (size_t i = 0; (group = field_item(reply, "groups", i)); i++) {
        printer.titles_stdout = js_string(group, "message") != NULL;
        report_group(&report, group);
    }
    outlet_flush(out, &report.text);
    return !printer.incomplete;
}

bool print_bare_output(struct connection *connection, json_object *reply, struct outlet *out,
                       struct outlet *err, uint64_t already_shown)
{
    struct printer printer = {
        .connection = connection, .out = out, .err = err, .already_shown = already_shown};
    struct report report = report_for(&printer, reply);
    json_object *step, *group = field_item(reply, "groups", 0);
    for (size_t i = 0; (step = field_item(group, "steps", i)); i++)
        report_streams(&report, group, step);
    buf_free(&report.text);
    return !printer.incomplete;
}

void print_notes(json_object *reply)
{
    json_object *note;
    for (size_t i = 0; (note = field_item(reply, "notes", i)); i++)
        complain("note: %s", json_object_get_string(note));
}

void print_step_remarks(json_object *reply)
{
    json_object *step, *group = field_item(reply, "groups", 0);
    for (size_t i = 0; (step = field_item(group, "steps", i)); i++) {
        json_object *file = js_member(step, "file", json_type_object);
        if (file && !field_is(file, "state", "read"))
            complain("%s: %s", field_text(file, "path"), field_text(file, "state"));
        if (js_string(file, "message") || js_string(step, "message"))
            complain("%s", field_text(js_string(file, "message") ? file : step, "message"));
        if (!field_is(group, "status", "ok"))
            continue;
        if (step_signal_name(step))
            complain("the command died of a signal: %s", step_signal_name(step));
        if (step_did_not_start(step))
            complain("step %zu did not start", i + 1);
        else if (js_int(step, "exit_code") != 0 && field_item(reply, "labels", 1))
            complain("step %zu failed with exit code %" PRId64, i + 1, js_int(step, "exit_code"));
    }
}

/* `hosts` may be NULL. */
static void print_ending(const char *hosts, json_object *result)
{
    struct buf ending = {};
    const char *message = field_text(result, "message");
    /* The router's own words for these two say all that the longer ending would. */
    if (message[0] && (field_is(result, "status", "denied") || field_is(result, "status", "timeout")))
        buf_puts(&ending, field_text(result, "status"));
    else
        report_ending(&ending, result);
    bool says_it_all = strstr(message, ending.data) == message;
    complain("%s%s%s%s%s", hosts ? hosts : "", hosts ? ": " : "", says_it_all ? "" : ending.data,
             says_it_all || !message[0] ? "" : ": ", message);
    buf_free(&ending);
}

void print_cause(json_object *reply)
{
    struct tally tally = reply_tally(reply);
    json_object *group = field_item(reply, "groups", 0),
                *results = js_member(reply, "results", json_type_object);
    if (tally.outcomes[OUTCOME_OK] > 0) {
        if (tally.total > 1 && tally_succeeded(&tally) < tally.total)
            complain("it did not succeed on %zu of %zu hosts", tally.total - tally_succeeded(&tally),
                     tally.total);
    } else if (results && json_object_object_length(results) > 0) {
        struct json_object_iterator first = json_object_iter_begin(results);
        print_ending(json_object_iter_peek_name(&first), json_object_iter_peek_value(&first));
    } else {
        print_ending(js_string(group, "hosts"), group ? group : reply);
    }
}

void print_next_step(json_object *reply)
{
    if (reply_tally(reply).outcomes[OUTCOME_LOST] > 0)
        print_wait_command(field_text(reply, js_string(reply, "job") ? "job" : "id"));
}

void print_wait_command(const char *job)
{
    struct buf word = {};
    text_quote(&word, job, strlen(job));
    complain("find out how it ended with: fleetgate wait %s%s", job[0] == '-' ? "-- " : "", word.data);
    buf_free(&word);
}
