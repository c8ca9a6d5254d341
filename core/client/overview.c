#include "core/client/overview.h"

#include "core/base/text.h"
#include "core/client/model_text.h"
#include "core/client/quoting.h"
#include "core/client/reply.h"
#include "hostsdb/grouping.h"
#include "hostsdb/hostset.h"
#include "hostsdb/inventory.h"
#include "hostsdb/notes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WORDS_LIMIT 300
#define USER_LIMIT 32

json_object *overview_local_hosts(void)
{
    struct problem ignored;
    json_object *reply = js_object();
    struct hostsdb *db = hostsdb_load(NULL, &ignored);
    json_object *notes = db ? notes_load(&ignored) : NULL;
    inventory_describe(reply, db, notes);
    json_object_put(notes);
    hostsdb_free(db);
    return reply;
}

static void add_folded(struct buf *out, const struct strlist *names, size_t most)
{
    char *folded = hostset_fold(names);
    quote_brief(out, folded, most);
    free(folded);
}

static void add_words(struct buf *out, const char *before, json_object *object, const char *key)
{
    if (field_is(object, key, ""))
        return;
    buf_puts(out, before);
    quote_brief(out, field_text(object, key), WORDS_LIMIT);
}

/* Hosts of which the same is said share a line. */
static void add_saying(struct grouping *sayings, struct buf *saying, const char *host)
{
    if (saying->len > 0)
        grouping_add(sayings, saying->data, host);
    buf_free(saying);
}

static void write_sayings(struct buf *out, struct grouping *sayings)
{
    grouping_fold(sayings);
    for (size_t i = 0; i < sayings->count; i++) {
        buf_puts(out, "  ");
        quote_brief(out, sayings->items[i].hosts, 64 * KIB);
        buf_printf(out, ":%s\n", sayings->items[i].value);
    }
    grouping_free(sayings);
}

static void add_groups(struct buf *out, json_object *groups, size_t most)
{
    struct buf text = {};
    struct json_object_iter group;
    json_object_object_foreachC(groups, group)
    {
        buf_printf(&text, "%s@%s = ", text.len > 0 ? "; " : "", group.key);
        struct buf members = {};
        json_object *member;
        for (size_t i = 0; (member = field_item(groups, group.key, i)); i++)
            buf_printf(&members, "%s%s", i > 0 ? "," : "", json_object_get_string(member));
        quote_brief(&text, buf_text(&members), most / 4);
        buf_free(&members);
    }
    if (text.len > 0) {
        buf_puts(out, "Groups: ");
        quote_brief(out, text.data, most);
        buf_putc(out, '\n');
    }
    buf_free(&text);
}

void overview_hosts(struct buf *out, json_object *reply, size_t most)
{
    json_object *hosts = js_member(reply, "hosts", json_type_object);
    json_object *groups = js_member(reply, "groups", json_type_object);
    if (!hosts || json_object_object_length(hosts) == 0) {
        buf_puts(out, "No hosts are listed here. Any name that the operator's ssh knows will do.\n");
        return;
    }
    size_t end = out->len + most;
    struct strlist names = {};
    struct grouping sayings = {};
    struct json_object_iter host;
    json_object_object_foreachC(hosts, host)
    {
        struct buf saying = {};
        json_object *notes = js_member(host.val, "notes", json_type_object);
        add_words(&saying, " ", host.val, "description");
        add_words(&saying, saying.len > 0 ? ", " : " ", host.val, "os");
        add_words(&saying, " | an agent's note: ", notes, "description");
        add_words(&saying, " | os, as an agent noted: ", notes, "os");
        add_saying(&sayings, &saying, host.key);
        strlist_add(&names, host.key);
    }
    if (groups)
        add_groups(out, groups, most / 3);
    buf_printf(out, "Known hosts (%zu): ", names.count);
    add_folded(out, &names, most / 3);
    buf_putc(out, '\n');
    write_sayings(out, &sayings);
    model_cut(out, end, "  ...\n");
    strlist_free(&names);
}

static void describe_link(struct buf *out, json_object *link, int64_t own_number)
{
    add_words(out, " ", link, "state");
    const char *user = field_text(link, "user"); /* the host's own claim, so it gets one short word */
    if (user[0]) {
        buf_puts(out, ", as ");
        text_quote(out, user, strnlen(user, USER_LIMIT));
    }
    if (field_is(link, "state", "up"))
        buf_puts(out, js_bool(link, "eligible") ? ", eligible" : ", always prompts");
    if (js_bool(link, "granted"))
        buf_puts(out, ", granted to this session");
    json_object *client;
    for (size_t i = 0; (client = field_item(link, "grants", i)); i++)
        if (json_object_get_int64(client) != own_number)
            buf_printf(out, ", granted to client %" PRId64, json_object_get_int64(client));
    add_words(out, "\n" DATA_MARK, link, "message");
}

static void add_job(struct buf *out, json_object *job)
{
    add_words(out, "  ", job, "id");
    add_words(out, ": ", job, "phase");
    add_words(out, " on ", job, "hosts");
    buf_printf(out, ", %" PRId64 " of %" PRId64 " done, %" PRId64 " failed, client %" PRId64,
               js_int(job, "done"), js_int(job, "total"), js_int(job, "failed"), js_int(job, "client"));
    add_words(out, ": ", job, "summary");
    buf_putc(out, '\n');
}

void overview_status(struct buf *out, json_object *reply)
{
    json_object *item;
    buf_printf(out, "The console is running; this is client %" PRId64 ".\n", js_int(reply, "client"));
    buf_puts(out, field_item(reply, "links", 0) ? "Links:\n" : "No links are open.\n");
    struct grouping sayings = {};
    for (size_t i = 0; (item = field_item(reply, "links", i)); i++) {
        struct buf saying = {};
        describe_link(&saying, item, js_int(reply, "client"));
        add_saying(&sayings, &saying, field_text(item, "host"));
    }
    write_sayings(out, &sayings);

    buf_puts(out, field_item(reply, "jobs", 0) ? "Jobs:\n" : "No jobs.\n");
    for (size_t i = 0; (item = field_item(reply, "jobs", i)); i++)
        add_job(out, item);
}
