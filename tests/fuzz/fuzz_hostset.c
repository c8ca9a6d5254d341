/*
 * A HOSTS string, then a line for each of the groups a, b and c. The names of a set are safe to hand to ssh
 * and distinct, and folding them gives a string that expands to the same names.
 */
#include "core/base/map.h"
#include "hostsdb/hostname.h"
#include "hostsdb/hostset.h"
#include "tests/fuzz/support.h"

static struct hostsdb *take_groups(struct text *input)
{
    json_object *json = js_object();
    js_set(js_set(json, "hosts", js_object()), "db1", js_object());
    json_object *groups = js_set(json, "groups", js_object());
    for (char name[] = "a"; name[0] <= 'c' && input->len > 0; name[0]++) {
        struct text line = take_line(input);
        js_append(js_set(groups, name, js_array()), js_text(line.data, line.len));
    }
    size_t length = 0;
    const char *text = js_print(json, &length);
    struct problem ignored;
    struct hostsdb *db = hostsdb_parse(text, length, &ignored);
    json_object_put(json);
    return db;
}

static bool expand(const struct hostsdb *db, char *text, struct strlist *names)
{
    struct problem problem = {""};
    bool good = hostset_expand(db, &(struct strlist){.items = &text, .count = 1}, names, &problem);
    if (!good)
        check_refusal(&problem);
    assert(good ? names->count > 0 && names->count <= HOSTSET_LIMIT : names->count == 0);
    return good;
}

static void check_names(const struct strlist *names)
{
    struct map *keys = map_new();
    for (size_t i = 0; i < names->count; i++) {
        const char *text = names->items[i];
        struct host_name name;
        struct problem problem;
        assert(host_name_parse(text, &name, &problem));
        assert(name.host[0] != '\0' && name.host[0] != '-' && name.user[0] != '-');
        assert(is_printable_ascii(text, strlen(text)) && !strpbrk(text, " !\"#$%&'()*,/;<=>?\\^`{|}~"));
        char *key = host_name_key(&name);
        map_put(keys, key, keys);
        free(key);
    }
    assert(map_count(keys) == names->count);
    map_free(keys, NULL);
}

static int by_text(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static void check_folding(const struct hostsdb *db, struct strlist *names)
{
    char *folded = hostset_fold(names);
    struct strlist again = {};
    assert(expand(db, folded, &again));
    assert(again.count == names->count);
    qsort(names->items, names->count, sizeof(char *), by_text);
    qsort(again.items, again.count, sizeof(char *), by_text);
    for (size_t i = 0; i < names->count; i++)
        assert(strcmp(names->items[i], again.items[i]) == 0);
    strlist_free(&again);
    free(folded);
}

void fuzz(struct text input)
{
    char *text = take_string(&input);
    struct hostsdb *db = take_groups(&input);
    struct strlist names = {};
    if (db && expand(db, text, &names)) {
        check_names(&names);
        check_folding(db, &names);
    }
    strlist_free(&names);
    hostsdb_free(db);
    free(text);
}
