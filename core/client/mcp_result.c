#include "core/client/mcp_result.h"

#include "core/base/strlist.h"
#include "core/client/mcp_catalog.h"
#include "core/client/model_text.h"
#include "core/client/overview.h"
#include "core/client/quoting.h"
#include "core/client/reply.h"
#include "core/client/report.h"
#include "core/client/selection.h"

#include <inttypes.h>
#include <string.h>

#define MESSAGE_LIMIT (4 * KIB)
#define RESOURCE_LIMIT MIB
#define MOST_DIFFERENCES 5

json_object *result_introduction(json_object *hosts)
{
    json_object *result = js_object();
    json_object *capabilities = js_set(result, "capabilities", js_object());
    js_set(capabilities, "tools", js_object());
    js_set(capabilities, "resources", js_object());
    struct buf text = {};
    catalog_instructions(&text, hosts);
    js_set_string(result, "instructions", text.data);
    buf_free(&text);
    return result;
}

static void answer_initialize(struct answer *answer, json_object *params, json_object *hosts)
{
    static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", NULL};
    const char *asked = field_text(params, "protocolVersion");
    json_object *result = result_introduction(hosts);
    js_set_string(result, "protocolVersion", is_one_of(asked, versions) ? asked : versions[0]);
    js_set(result, "serverInfo", server_info());
    answer_result(answer, result);
}

static void answer_resource(struct answer *answer, json_object *hosts)
{
    struct buf text = {};
    overview_hosts(&text, hosts, RESOURCE_LIMIT);
    json_object *result = js_object();
    json_object *content = js_append(js_set(result, "contents", js_array()), js_object());
    js_set_string(content, "uri", HOSTS_URI);
    js_set_string(content, "mimeType", "text/plain");
    js_set_string(content, "text", text.data);
    buf_free(&text);
    answer_listing(answer, result);
}

static json_object *file_stream(json_object *group)
{
    return js_member(field_item(group, "steps", 0), "stdout", json_type_object);
}

/* `offset` is where the read began; line numbers are known only from the file's start. */
static void add_difference(struct buf *out, json_object *base, json_object *group, int64_t offset)
{
    struct buf one = {}, other = {};
    field_decode(&one, file_stream(base), "head");
    field_decode(&other, file_stream(group), "head");
    size_t at = 0, line = 1, line_start = 0;
    for (; at < MIN(one.len, other.len) && one.data[at] == other.data[at]; at++) {
        line += one.data[at] == '\n';
        line_start = one.data[at] == '\n' ? at + 1 : line_start;
    }
    const struct buf *shorter = one.len <= other.len ? &one : &other;
    bool unseen =
        at == shorter->len && (int64_t)at < js_int(file_stream(shorter == &one ? base : group), "size");
    quote_brief(out, field_text(group, "first"), 64);
    buf_puts(out, " first differs from ");
    quote_brief(out, field_text(base, "first"), 64);
    if (offset == 0)
        buf_printf(out, " in line %zu%s,", line, unseen ? " or later" : "");
    buf_printf(out, " %s offset %" PRId64 ".\n", unseen ? "past" : "at", offset + (int64_t)line_start);
    buf_free(&one);
    buf_free(&other);
}

/* The difference may lie in what is cut, and the file may go on past what was read. */
static void add_file_remarks(struct buf *out, json_object *arguments, json_object *reply)
{
    json_object *group, *base = NULL;
    int64_t size = 0, read = 0, offset = js_int(arguments, "offset");
    size_t differences = 0;
    for (size_t i = 0; (group = field_item(reply, "groups", i)); i++) {
        json_object *file = js_member(field_item(group, "steps", 0), "file", json_type_object);
        if (!field_is(file, "state", "read"))
            continue;
        size = MAX(size, js_int(file, "size"));
        read = MAX(read, js_int(file_stream(group), "size"));
        if (!base)
            base = group;
        else if (differences++ < MOST_DIFFERENCES)
            add_difference(out, base, group, offset);
    }
    if (base && offset > size && read == 0)
        buf_puts(out, "The offset is past the end of the file.\n");
    if (read > 0 && offset + read < size)
        buf_printf(out,
                   "This covers bytes %" PRId64 " to %" PRId64 " of %" PRId64
                   ". For the rest, call read_file again with \"offset\":%" PRId64 "\n",
                   offset, offset + read, size, offset + read);
}

static bool describe_job(struct buf *out, const struct plan *plan, json_object *reply, size_t budget)
{
    struct problem problem;
    struct buf epilogue = {};
    if (field_is(plan->request, "action", "wait") && !field_is(plan->arguments, "host", "")) {
        if (!select_hosts(reply, field_text(plan->arguments, "host"), &problem)) {
            quote_brief(out, problem.text, MESSAGE_LIMIT);
            return false;
        }
        buf_puts(&epilogue, "This shows only the hosts that you named.\n");
    }
    if (plan->shape == SHAPE_FILE)
        add_file_remarks(&epilogue, plan->arguments, reply);
    if (field_is(plan->request, "action", "cancel"))
        report_cancellation(out, reply);
    model_result(out, reply, buf_text(&epilogue), budget);
    buf_free(&epilogue);

    struct tally tally = reply_tally(reply);
    if (field_is(plan->request, "action", "cancel"))
        return tally.pending + tally.outcomes[OUTCOME_LOST] == 0;
    return field_is(reply, "status", "pending") || tally_succeeded(&tally) == tally.total;
}

/* Returns whether the tool succeeded. */
static bool describe_reply(struct buf *out, const struct plan *plan, json_object *reply, json_object *hosts,
                           size_t budget)
{
    if (js_member(reply, "groups", json_type_array))
        return describe_job(out, plan, reply, budget);
    if (!field_is(reply, "status", "ok")) {
        buf_puts(out, field_is(plan->request, "action", "exec") ? "NOT RUN, " : "ERROR, ");
        report_ending(out, reply);
        buf_puts(out, ": ");
        quote_brief(out, field_text(reply, "message"), MESSAGE_LIMIT);
        return false;
    }
    if (plan->shape == SHAPE_PAGE) {
        model_page(out, reply, (uint64_t)js_int(plan->arguments, "offset"),
                   field_is(plan->arguments, "stream", "stderr"), budget);
    } else if (plan->shape == SHAPE_STATUS) {
        overview_status(out, reply);
        model_cut(out, budget * 2 / 3, "[cut; narrow it with \"host\"]\n");
        overview_hosts(out, hosts, budget - out->len);
    } else {
        quote_brief(out, field_is(reply, "message", "") ? "Done." : field_text(reply, "message"),
                    MESSAGE_LIMIT);
    }
    return true;
}

void result_from_reply(struct answer *answer, const struct plan *plan, json_object *reply, json_object *hosts,
                       size_t budget)
{
    if (plan->shape == SHAPE_INITIALIZE) {
        answer_initialize(answer, plan->arguments, hosts);
    } else if (plan->shape == SHAPE_RESOURCE) {
        answer_resource(answer, hosts);
    } else {
        struct buf text = {};
        bool succeeded = describe_reply(&text, plan, reply, hosts, budget);
        answer_tool(answer, &text, !succeeded);
        buf_free(&text);
    }
}

void result_from_failure(struct answer *answer, const struct plan *plan, const char *message, size_t budget)
{
    if (plan->shape == SHAPE_INITIALIZE || plan->shape == SHAPE_RESOURCE) {
        json_object *hosts = overview_local_hosts();
        result_from_reply(answer, plan, NULL, hosts, budget);
        json_object_put(hosts);
        return;
    }
    struct buf text = {};
    quote_brief(&text, message, MESSAGE_LIMIT);
    answer_tool(answer, &text, true);
    buf_free(&text);
}
