#include "hostsdb/policy.h"

#include "core/base/paths.h"
#include "core/base/strlist.h"
#include "hostsdb/document.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define POLICY_KEYS "unattended_eligible", "no_shell", "escalation"

/* Unlike elsewhere, null is no way to say nothing: it would quietly select the default. */
static bool check_keys(json_object *object, const char *const *known, const char *hint,
                       struct problem *problem)
{
    static const char *const ignored[] = {IGNORED_KEYS, NULL};
    struct json_object_iter member;
    json_object_object_foreachC(object, member)
    {
        if (is_one_of(member.key, ignored))
            continue;
        if (!is_one_of(member.key, known))
            return fail(problem, "unknown key \"%.80s\"; %s", member.key, hint);
        if (!member.val)
            return fail(problem, "\"%s\" is null; give it a value, or remove it", member.key);
    }
    return true;
}

static const char *policy_key_in(json_object *object)
{
    static const char *const keys[] = {POLICY_KEYS, NULL};
    for (const char *const *key = keys; *key; key++)
        if (json_object_object_get_ex(object, *key, NULL))
            return *key;
    return NULL;
}

static bool check_placement(json_object *document, struct problem *problem)
{
    const char *key = policy_key_in(document);
    if (key)
        return fail(problem, "\"%s\" belongs inside \"policy\": {...}", key);
    json_object *hosts = js_member(document, "hosts", json_type_object);
    if (!hosts)
        return true;
    struct json_object_iter host;
    json_object_object_foreachC(hosts, host)
    {
        key = policy_key_in(host.val);
        if (key || (key = policy_key_in(js_member(host.val, "policy", json_type_object))))
            return fail(
                problem,
                "\"%s\" in the entry of %.100s belongs on that host, under \"policy\" in its own "
                "hosts.json; remove it here (fleetgate deploy --unattended-eligible sets eligibility there)",
                key, host.key);
    }
    return true;
}

static bool read_section(json_object *section, struct policy *policy, struct problem *problem)
{
    static const char *const keys[] = {POLICY_KEYS, NULL};
    const char *escalation = "sudo";
    if (!check_keys(section, keys, "the keys are unattended_eligible, no_shell and escalation", problem) ||
        !js_get_bool(section, "unattended_eligible", &policy->unattended_eligible, problem) ||
        !js_get_bool(section, "no_shell", &policy->no_shell, problem) ||
        !js_get_plain(section, "escalation", 80, &escalation, problem))
        return false;
    policy->use_pkexec = strcmp(escalation, "pkexec") == 0;
    if (!policy->use_pkexec && strcmp(escalation, "sudo") != 0)
        return fail(problem, "\"escalation\" must be \"sudo\" or \"pkexec\", not \"%s\"", escalation);
    return true;
}

bool policy_from_document(json_object *document, struct policy *policy, struct problem *problem)
{
    static const char *const sections[] = {"hosts", "groups", "policy", NULL};
    struct policy read = {};
    json_object *section = NULL;
    if (!check_placement(document, problem) ||
        !check_keys(document, sections, "the sections are hosts, groups and policy", problem) ||
        !js_get(document, "policy", json_type_object, &section, problem))
        return false;
    if (section && !read_section(section, &read, problem))
        return fail(problem, "in \"policy\": %s", problem->text);
    *policy = read;
    return true;
}

static bool load_file(const char *path, bool required, uid_t owner, struct policy *policy,
                      struct problem *problem)
{
    struct buf text = {};
    struct stat status;
    bool good = document_read(path, required, owner, &text, &status, problem);
    json_object *document = good ? document_parse(buf_text(&text), text.len, problem) : NULL;
    if (good && !(document && policy_from_document(document, policy, problem)))
        good = fail(problem, "%s: %s", path, problem->text);
    json_object_put(document);
    buf_free(&text);
    return good;
}

bool policy_load(const char *path, struct policy *policy, struct problem *problem)
{
    *policy = (struct policy){};
    struct stat status;
    /* A system file that may exist but cannot be read must not give way to the user's own. */
    if (lstat(SYSTEM_POLICY_PATH, &status) == 0 || errno != ENOENT)
        return load_file(SYSTEM_POLICY_PATH, true, 0, policy, problem);
    char *chosen = path ? xstrdup(path) : config_path(DOCUMENT_NAME, problem);
    bool good = chosen && load_file(chosen, path != NULL, geteuid(), policy, problem);
    free(chosen);
    return good;
}
