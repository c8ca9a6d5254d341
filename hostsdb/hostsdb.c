#include "hostsdb/hostsdb.h"

#include "core/base/map.h"
#include "core/base/paths.h"
#include "hostsdb/document.h"
#include "hostsdb/hostname.h"
#include "hostsdb/policy.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT_LIMIT (4 * KIB)

struct hostsdb {
    json_object *document; /* owns the strings of the entries */
    struct host_entry *hosts;
    size_t host_count;
    struct host_group *groups;
    size_t group_count;
    struct map *hosts_by_key;
    struct map *groups_by_name;
    char *path;
    struct stat status;
};

static bool get_text(json_object *fields, const char *key, const char **value, struct problem *problem)
{
    if (!js_get_plain(fields, key, TEXT_LIMIT, value, problem))
        return false;
    if (*value && (*value)[0] == '\0')
        *value = NULL;
    return true;
}

/* An emoji or a line break in a note is no reason to refuse the file. It is kept, escaped and cut. */
static bool get_note(json_object *fields, const char *key, const char **value, struct problem *problem)
{
    json_object *note = NULL;
    if (!js_get(fields, key, json_type_string, &note, problem))
        return false;
    size_t length = (size_t)json_object_get_string_len(note);
    if (length > 0)
        *value = json_object_get_string(
            js_set(fields, key, js_escaped(json_object_get_string(note), length, TEXT_LIMIT)));
    return true;
}

static bool check_login(const struct host_entry *entry, struct problem *problem)
{
    struct host_name name = {};
    if (entry->user && (!is_name_word(entry->user) || strlen(entry->user) >= sizeof(name.user)))
        return fail(problem, "\"user\" must be 1 to 64 letters, digits and ._-, not starting with -");
    if (entry->address && !host_name_parse(entry->address, &name, problem))
        return fail(problem, "in \"address\": %s", problem->text);
    if (name.user[0] || name.port)
        return fail(problem, "\"address\" is the host alone; give the rest as \"user\" and \"port\"");
    return true;
}

static bool read_entry(json_object *fields, struct host_entry *entry, struct problem *problem)
{
    static const char *const keys[] = {"description", "os",        "address",    "user",
                                       "port",        "transport", IGNORED_KEYS, NULL};
    const char *transport = "libssh";
    int64_t port = 0;
    if (!json_object_is_type(fields, json_type_object))
        return fail(problem, "its entry must be an object; {} is the least");
    if (!js_check_keys(fields, keys, problem) ||
        !get_note(fields, "description", &entry->description, problem) ||
        !get_note(fields, "os", &entry->os, problem) ||
        !get_text(fields, "address", &entry->address, problem) ||
        !get_text(fields, "user", &entry->user, problem) ||
        !js_get_int(fields, "port", 1, 65535, &port, problem) ||
        !js_get_plain(fields, "transport", TEXT_LIMIT, &transport, problem))
        return false;
    entry->port = (int)port;
    entry->use_openssh = strcmp(transport, "openssh") == 0;
    if (!entry->use_openssh && strcmp(transport, "libssh") != 0)
        return fail(problem, "\"transport\" must be \"libssh\" or \"openssh\", not \"%s\"", transport);
    return check_login(entry, problem);
}

static bool add_host(struct hostsdb *db, const char *text, json_object *fields, struct problem *problem)
{
    struct host_name name;
    struct host_entry *entry = &db->hosts[db->host_count++];
    entry->name = text;
    if (!host_name_parse(text, &name, problem))
        return fail(problem, "in \"hosts\": %s%s", problem->text,
                    strpbrk(text, "[,") ? "; ranges and lists belong in \"groups\"" : "");
    if (!read_entry(fields, entry, problem))
        return fail(problem, "host %s: %s", text, problem->text);
    char *key = host_name_key(&name);
    const struct host_entry *earlier = map_get(db->hosts_by_key, key);
    map_put(db->hosts_by_key, key, entry);
    free(key);
    if (earlier)
        return fail(problem, "%s and %s name the same host; keep one entry", earlier->name, text);
    return true;
}

static bool add_group(struct hostsdb *db, const char *name, json_object *members, struct problem *problem)
{
    struct host_group *group = &db->groups[db->group_count++];
    group->name = name;
    if (!is_name_word(name))
        return fail(problem, "\"%.80s\" cannot name a group: use letters, digits and ._-, without the @",
                    name);
    if (!json_object_is_type(members, json_type_array))
        return fail(problem, "group %s must be an array of strings, such as [\"web[01-20]\", \"db1\"]", name);
    for (size_t i = 0; i < js_length(members); i++) {
        json_object *member = json_object_array_get_idx(members, i);
        if (!js_check_plain(member, "member", DOCUMENT_LIMIT, problem))
            return fail(problem, "group %s: %s", name, problem->text);
        strlist_add(&group->members, json_object_get_string(member));
    }
    map_put(db->groups_by_name, name, group);
    return true;
}

typedef bool member_reader(struct hostsdb *db, const char *key, json_object *value, struct problem *problem);

static bool read_section(struct hostsdb *db, json_object *section, member_reader *add,
                         struct problem *problem)
{
    if (!section)
        return true;
    struct json_object_iter member;
    json_object_object_foreachC(section, member)
    {
        if (!add(db, member.key, member.val, problem))
            return false;
    }
    return true;
}

static bool read_document(struct hostsdb *db, struct problem *problem)
{
    struct policy policy;
    json_object *hosts = NULL;
    json_object *groups = NULL;
    if (!policy_from_document(db->document, &policy, problem) ||
        !js_get(db->document, "hosts", json_type_object, &hosts, problem) ||
        !js_get(db->document, "groups", json_type_object, &groups, problem))
        return false;
    db->hosts = xcalloc(1 + (hosts ? (size_t)json_object_object_length(hosts) : 0), sizeof(*db->hosts));
    db->groups = xcalloc(1 + (groups ? (size_t)json_object_object_length(groups) : 0), sizeof(*db->groups));
    return read_section(db, hosts, add_host, problem) && read_section(db, groups, add_group, problem);
}

struct hostsdb *hostsdb_parse(const char *text, size_t length, struct problem *problem)
{
    struct hostsdb *db = xcalloc(1, sizeof(*db));
    db->hosts_by_key = map_new();
    db->groups_by_name = map_new();
    db->document = document_parse(text, length, problem);
    if (db->document && read_document(db, problem))
        return db;
    hostsdb_free(db);
    return NULL;
}

struct hostsdb *hostsdb_load(const char *path, struct problem *problem)
{
    char *chosen = path ? xstrdup(path) : config_path(DOCUMENT_NAME, problem);
    struct buf text = {};
    struct stat status;
    struct hostsdb *db = NULL;
    if (chosen && document_read(chosen, path != NULL, geteuid(), &text, &status, problem)) {
        db = hostsdb_parse(buf_text(&text), text.len, problem);
        if (!db)
            problem_set(problem, "%s: %s", chosen, problem->text);
    }
    if (db) {
        replace_string(&db->path, chosen);
        db->status = status;
    }
    buf_free(&text);
    free(chosen);
    return db;
}

bool hostsdb_is_stale(const struct hostsdb *db)
{
    const struct stat *then = &db->status;
    struct stat now;
    if (!db->path || stat(db->path, &now) != 0)
        return then->st_ino != 0;
    return now.st_dev != then->st_dev || now.st_ino != then->st_ino || now.st_size != then->st_size ||
           now.st_ctim.tv_sec != then->st_ctim.tv_sec || now.st_ctim.tv_nsec != then->st_ctim.tv_nsec;
}

void hostsdb_free(struct hostsdb *db)
{
    if (!db)
        return;
    for (size_t i = 0; i < db->group_count; i++)
        strlist_free(&db->groups[i].members);
    map_free(db->hosts_by_key, NULL);
    map_free(db->groups_by_name, NULL);
    json_object_put(db->document);
    free(db->groups);
    free(db->hosts);
    free(db->path);
    free(db);
}

static const struct host_entry *take_entry(const struct hostsdb *db, char *key)
{
    const struct host_entry *entry = map_get(db->hosts_by_key, key);
    free(key);
    return entry;
}

const struct host_entry *hostsdb_find(const struct hostsdb *db, const char *name)
{
    struct host_name parsed;
    struct problem ignored;
    if (!host_name_parse(name, &parsed, &ignored))
        return NULL;
    const struct host_entry *entry = take_entry(db, host_name_key(&parsed));
    return entry ? entry : take_entry(db, host_name_bare_key(&parsed));
}

const struct host_entry *hostsdb_hosts(const struct hostsdb *db, size_t *count)
{
    *count = db->host_count;
    return db->hosts;
}

const struct host_group *hostsdb_groups(const struct hostsdb *db, size_t *count)
{
    *count = db->group_count;
    return db->groups;
}

const struct host_group *hostsdb_find_group(const struct hostsdb *db, const char *name)
{
    return map_get(db->groups_by_name, name);
}
