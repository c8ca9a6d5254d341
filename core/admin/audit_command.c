/* fleetgate audit: list the log, or verify its chain. */
#include "core/admin/audit_filter.h"
#include "core/admin/audit_show.h"
#include "core/admin/audit_verify.h"
#include "core/admin/commands.h"
#include "core/base/files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool flush(struct buf *out)
{
    bool written = write_all(STDOUT_FILENO, out->data, out->len);
    if (!written)
        complain("cannot write the output: %s", strerror(errno));
    buf_truncate(out, 0);
    return written;
}

static struct audit_reader *open_reader(const struct invocation *invocation)
{
    struct problem problem;
    struct audit_reader *reader = audit_reader_open(option_values(invocation, "file"), &problem);
    if (!reader)
        complain("%s", problem.text);
    return reader;
}

/* Returns whether all reading went well. */
static bool close_reader(struct audit_reader *reader)
{
    bool failed = audit_reader_failure(reader) != NULL;
    if (failed)
        complain("%s", audit_reader_failure(reader));
    audit_reader_close(reader);
    return !failed;
}

static bool print_lines(struct audit_reader *reader, struct audit_filter *filter, bool json)
{
    struct buf out = {};
    struct audit_place first_foreign = {};
    bool written = true;
    audit_filter_prepare(filter, reader);
    for (struct audit_entry entry; written && audit_reader_next(reader, &entry);) {
        if (entry.kind == AUDIT_FOREIGN && !first_foreign.path)
            first_foreign = entry.place;
        if (entry.kind == AUDIT_LINE && audit_filter_admits(filter, &entry.line))
            (json ? audit_show_json : audit_show_text)(&out, &entry.line);
        if (out.len >= 64 * KIB)
            written = flush(&out);
    }
    written = written && flush(&out);
    buf_free(&out);
    if (first_foreign.path)
        complain("left out what is no audit line, first at line %" PRIu64
                 " of %s; see `fleetgate audit verify`",
                 first_foreign.number, first_foreign.path);
    return written && !first_foreign.path;
}

static int list(const struct invocation *invocation)
{
    if (option_given(invocation, "head"))
        return usage_error(&audit_command, "--head belongs to `fleetgate audit verify`");
    const struct audit_criteria criteria = {
        .hosts = option_text(invocation, "host"),
        .config = option_text(invocation, "config"),
        .outcomes = option_text(invocation, "outcome"),
        .id = option_text(invocation, "id"),
        .since = option_text(invocation, "since"),
        .until = option_text(invocation, "until"),
    };
    struct problem problem;
    struct audit_filter *filter = audit_filter_new(&criteria, &problem);
    if (!filter)
        return usage_error(&audit_command, problem.text);
    struct audit_reader *reader = open_reader(invocation);
    bool printed = reader && print_lines(reader, filter, option_given(invocation, "json"));
    bool read = reader && close_reader(reader);
    audit_filter_free(filter);
    return printed && read ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int verify(const struct invocation *invocation)
{
    static const char *const for_listing[] = {"host", "outcome", "id", "since", "until", "json"};
    struct problem problem;
    for (size_t i = 0; i < COUNT_OF(for_listing); i++) {
        problem_set(&problem, "verify checks the whole log, and takes no --%s", for_listing[i]);
        if (option_given(invocation, for_listing[i]))
            return usage_error(&audit_command, problem.text);
    }
    struct audit_head known;
    const char *head = option_text(invocation, "head");
    if (head && !audit_head_parse(head, &known, &problem))
        return usage_error(&audit_command, problem.text);
    struct audit_reader *reader = open_reader(invocation);
    if (!reader)
        return EXIT_FAILURE;
    struct buf report = {};
    bool whole = audit_verify(reader, head ? &known : NULL, &report);
    whole = close_reader(reader) && flush(&report) && whole;
    buf_free(&report);
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(const struct invocation *invocation)
{
    const char *action = operand(invocation, 0);
    if (action && strcmp(action, "verify") != 0)
        return usage_error(&audit_command, "the only operand is `verify`; to choose hosts, give --host");
    return action ? verify(invocation) : list(invocation);
}

const struct command audit_command = {
    .name = "audit",
    .summary = "Read or check the audit log",
    .operands = "[verify]",
    .operand_kind = ARGUMENT_CHOICE,
    .most_operands = 1,
    .description =
        "Prints this account's audit log, oldest first: who asked for what, which key was pressed, and how it "
        "ended on each host. --host, --outcome and --id choose whole requests. A TIME is a date, an ISO 8601 "
        "time (UTC unless it names a zone), or an age such as 30m, 2h or 7d.\n"
        "`verify` checks the hash chain, names the first line that was changed, removed or reordered, and exits "
        "1 if there is one.",
    .options =
        (const struct command_option[]){
            {"host", 'H', ARGUMENT_HOSTS, "HOSTS", "Only requests for any of these hosts", false},
            {"outcome", 0, ARGUMENT_TEXT, "LIST",
             "Only requests that ended so on some host: ok, failed (anything else), denied, timeout, or a cause "
             "such as lost",
             false},
            {"id", 0, ARGUMENT_TEXT, "ID", "Only this request", false},
            {"since", 0, ARGUMENT_TEXT, "TIME", "Only lines from this time on", false},
            {"until", 0, ARGUMENT_TEXT, "TIME", "Only lines up to this time", false},
            {"json", 0, ARGUMENT_NONE, NULL, "Print the lines as JSON", false},
            {"head", 0, ARGUMENT_TEXT, "SEQ:HASH", "For verify: a head from syslog that the log must hold",
             false},
            {"file", 0, ARGUMENT_FILE, "FILE", "Read this in place of the log; repeat it, oldest first",
             true},
            {"config", 0, ARGUMENT_FILE, "FILE", "Take groups from this in place of hosts.json", false},
            {},
        },
    .examples =
        (const struct command_example[]){
            {"What went wrong on the web hosts today", "fleetgate audit -H @web --outcome failed --since 1d"},
            {"Check the chain", "fleetgate audit verify"},
            {},
        },
    .run = run,
};
