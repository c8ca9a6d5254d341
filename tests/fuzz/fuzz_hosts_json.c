/*
 * hosts.json. Its lenient reader agrees with the strict one, what the router accepts a gate accepts too, and
 * only "policy" at the top makes a host eligible (C4).
 */
#include "core/base/text.h"
#include "hostsdb/document.h"
#include "hostsdb/hostsdb.h"
#include "hostsdb/policy.h"
#include "tests/fuzz/support.h"

static void check_entries(const struct hostsdb *db)
{
    size_t count = 0;
    const struct host_entry *hosts = hostsdb_hosts(db, &count);
    for (const struct host_entry *host = hosts; host < hosts + count; host++) {
        assert(hostsdb_find(db, host->name) == host);
        assert(is_harmless(host->name) && is_harmless(host->description) && is_harmless(host->os));
        assert(!host->address || (host->address[0] != '-' && !strpbrk(host->address, " \t@$`;'\"%")));
        assert(!host->user || (host->user[0] != '-' && !strpbrk(host->user, " \t@$`;'\"%")));
        assert(host->port >= 0 && host->port <= 65535);
    }
    const struct host_group *groups = hostsdb_groups(db, &count);
    for (const struct host_group *group = groups; group < groups + count; group++) {
        assert(hostsdb_find_group(db, group->name) == group && is_harmless(group->name));
        for (size_t i = 0; i < group->members.count; i++)
            assert(is_harmless(group->members.items[i]));
    }
}

/* Returns whether a gate accepts it. */
static bool check_policy(json_object *document)
{
    struct policy policy = {};
    struct problem problem = {""};
    bool accepted = policy_from_document(document, &policy, &problem);
    if (!accepted)
        check_refusal(&problem);
    json_object *section = accepted ? js_member(document, "policy", json_type_object) : NULL;
    assert(policy.unattended_eligible == js_bool(section, "unattended_eligible"));
    assert(policy.no_shell == js_bool(section, "no_shell"));
    return accepted;
}

/* Whatever a comment holds, it hides no line of policy that follows it. */
static void check_as_comment(struct text text)
{
    if (memmem(text.data, text.len, "*/", 2) || memchr(text.data, '\0', text.len) ||
        !text_is_utf8(text.data, text.len))
        return;
    struct buf file = {};
    struct problem problem;
    buf_printf(&file, "{/*%.*s*/\"policy\":{\"no_shell\":true}/**/}", (int)text.len, text.data);
    json_object *document = document_parse(file.data, file.len, &problem);
    assert(strcmp(js_print(document, NULL), "{\"policy\":{\"no_shell\":true}}") == 0);
    json_object_put(document);
    buf_free(&file);
}

void fuzz(struct text input)
{
    check_as_comment(input);
    struct problem problem = {""};
    json_object *document = document_parse(input.data, input.len, &problem);
    if (!document) {
        check_refusal(&problem);
        assert(strncmp(problem.text, "line ", 5) == 0);
        return;
    }
    json_object *strict = js_parse(input.data, input.len, &problem);
    assert(!strict || strcmp(js_print(strict, NULL), js_print(document, NULL)) == 0);
    bool gate_accepts = check_policy(document);
    problem.text[0] = '\0';
    struct hostsdb *db = hostsdb_parse(input.data, input.len, &problem);
    assert(!db || gate_accepts);
    if (db)
        check_entries(db);
    else
        check_refusal(&problem);
    hostsdb_free(db);
    json_object_put(strict);
    json_object_put(document);
}
