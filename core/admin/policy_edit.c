/*
 * Printing the tree again would lose comments and layout. So the text is changed at each likely place in
 * turn, and json-c says which change gives the wanted tree.
 */
#include "core/admin/policy_edit.h"

#include "hostsdb/document.h"
#include "hostsdb/policy.h"

#include <stdlib.h>
#include <string.h>

#define KEY "unattended_eligible"
#define MOST_TRIES 64

struct edit {
    const char *text;
    json_object *wanted;
    struct buf *edited;
};

static bool gives_wanted(const struct edit *edit, const char *at, size_t removed, const char *added)
{
    struct problem ignored;
    buf_free(edit->edited);
    buf_add(edit->edited, edit->text, (size_t)(at - edit->text));
    buf_puts(edit->edited, added);
    buf_puts(edit->edited, at + removed);
    json_object *tree = document_parse(edit->edited->data, edit->edited->len, &ignored);
    bool right = tree && json_object_equal(tree, edit->wanted);
    json_object_put(tree);
    return right;
}

static bool replace_value(const struct edit *edit, const char *old, const char *new)
{
    const char *at = strstr(edit->text, KEY);
    for (int tries = 0; tries < MOST_TRIES && at && (at = strcasestr(at + 1, old)); tries++)
        if (gives_wanted(edit, at, strlen(old), new))
            return true;
    return false;
}

/* As the object's first member, on a line of its own if the next member has one. */
static bool insert_at(const struct edit *edit, const char *brace, const char *member, bool alone)
{
    int space = (int)strspn(brace + 1, " \t\r\n");
    char *added =
        alone ? xstrdup(member) : xasprintf("%.*s%s,%s", space, brace + 1, member, space > 0 ? "" : " ");
    bool right = gives_wanted(edit, brace + 1, 0, added);
    free(added);
    return right;
}

/* Tries the first brace after each `anchor`. */
static bool insert_member(const struct edit *edit, const char *anchor, const char *member, bool alone)
{
    const char *at = edit->text;
    for (int tries = 0; tries < MOST_TRIES && (at = strstr(at, anchor)) && (at = strchr(at, '{'));
         tries++, at++)
        if (insert_at(edit, at, member, alone))
            return true;
    return false;
}

static bool change(const struct edit *edit, bool eligible)
{
    const char *value = eligible ? "true" : "false";
    json_object *section = js_member(edit->wanted, "policy", json_type_object);
    bool has_key = js_member(section, KEY, json_type_boolean) != NULL;
    bool alone = json_object_object_length(section ? section : edit->wanted) == 0;
    js_set_bool(section ? section : js_set(edit->wanted, "policy", js_object()), KEY, eligible);
    if (has_key)
        return replace_value(edit, eligible ? "false" : "true", value);
    char *member =
        section ? xasprintf("\"" KEY "\": %s", value) : xasprintf("\"policy\": {\"" KEY "\": %s}", value);
    bool done =
        section ? insert_member(edit, "policy\"", member, alone) : insert_member(edit, "{", member, alone);
    free(member);
    return done;
}

bool policy_edit(const struct buf *text, bool eligible, struct buf *edited, struct problem *problem)
{
    struct policy policy = {};
    struct edit edit = {buf_text(text), document_parse(buf_text(text), text->len, problem), edited};
    bool good = edit.wanted && policy_from_document(edit.wanted, &policy, problem);
    if (good && policy.unattended_eligible == eligible)
        buf_add(edited, buf_text(text), text->len);
    else if (good && !change(&edit, eligible))
        good = fail(problem, "its layout is too unusual to edit safely; set \"" KEY "\" by hand");
    json_object_put(edit.wanted);
    return good;
}
