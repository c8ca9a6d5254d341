#include "hostsdb/inventory.h"

#include "hostsdb/hostname.h"
#include "hostsdb/hostset.h"

#include <stdlib.h>

static void add_host(json_object *hosts, const char *name, const struct host_entry *entry, json_object *notes)
{
    json_object *host = js_set(hosts, name, js_object());
    js_set_string(host, "description", entry ? entry->description : NULL);
    js_set_string(host, "os", entry ? entry->os : NULL);

    char *key = host_text_key(name);
    json_object *note = js_member(notes, key, json_type_object);
    if (note) {
        js_set(host, "notes", json_object_get(note));
        json_object_object_del(notes, key);
    }
    free(key);
}

void inventory_describe(json_object *reply, const struct hostsdb *db, json_object *notes)
{
    json_object *hosts = js_set(reply, "hosts", js_object());
    json_object *groups = js_set(reply, "groups", js_object());
    if (!db)
        return;

    struct strlist names = {};
    struct problem ignored;
    hostset_known(db, &names, &ignored);
    for (size_t i = 0; i < names.count; i++)
        add_host(hosts, names.items[i], hostsdb_find(db, names.items[i]), notes);
    strlist_free(&names);

    size_t count = 0;
    const struct host_group *listed = hostsdb_groups(db, &count);
    for (size_t i = 0; i < count; i++)
        js_set(groups, listed[i].name, js_strings(listed[i].members.items, listed[i].members.count));
}
