#include "hostsdb/hostset.h"

#include "core/base/map.h"
#include "hostsdb/hostname.h"
#include "hostsdb/range.h"

#include <stdlib.h>
#include <string.h>

/* Repeats and exclusions let a small set go through many names. These two bound the work. */
#define NAME_BUDGET (32 * (size_t)HOSTSET_LIMIT)
#define RANGE_LIMIT (4 * (size_t)HOSTSET_LIMIT)
#define NESTING_LIMIT 100

struct group_state {
    bool finished;
    struct strlist names;
};

struct expansion {
    const struct hostsdb *db;
    struct map *groups; /* each is expanded once, however often it is named */
    size_t budget;
    unsigned depth;
    bool skip_groups;
    struct problem *problem;
};

/* One list of terms. Its exclusions hold for all of it, wherever they stand, and for nothing outside it. */
struct selection {
    struct strlist included;
    struct strlist excluded;
};

static bool expand_texts(struct expansion *expansion, const struct strlist *texts, struct strlist *names);

static bool spend(struct expansion *expansion, const struct strlist *names, struct strlist *to)
{
    if (names->count > expansion->budget)
        return fail(expansion->problem, "too many hosts; the limit is %d in a set", HOSTSET_LIMIT);
    expansion->budget -= names->count;
    for (size_t i = 0; i < names->count; i++)
        strlist_add(to, names->items[i]);
    return true;
}

/* Adds the names that are valid, new and not excluded. A bare host excludes its every user and port. */
static bool resolve(const struct selection *selection, struct strlist *names, struct problem *problem)
{
    struct map *excluded = map_new();
    struct map *seen = map_new();
    struct host_name name;
    bool good = true;
    for (size_t i = 0; good && i < selection->excluded.count; i++) {
        good = host_name_parse(selection->excluded.items[i], &name, problem);
        char *key = host_name_key(&name);
        map_put(excluded, key, excluded);
        free(key);
    }
    for (size_t i = 0; good && i < selection->included.count; i++) {
        good = host_name_parse(selection->included.items[i], &name, problem);
        char *key = host_name_key(&name);
        char *bare = host_name_bare_key(&name);
        if (good && !map_get(seen, key) && !map_get(excluded, key) && !map_get(excluded, bare)) {
            map_put(seen, key, seen);
            strlist_add(names, selection->included.items[i]);
        }
        free(bare);
        free(key);
    }
    map_free(excluded, NULL);
    map_free(seen, NULL);
    return good;
}

static bool expand_members(struct expansion *expansion, const struct host_group *group, struct strlist *names)
{
    expansion->depth++;
    bool good = expand_texts(expansion, &group->members, names);
    expansion->depth--;
    /* The outermost group is the one that was asked for; naming every level would crowd out the cause. */
    if (!good && expansion->depth == 0)
        problem_set(expansion->problem, "in the group @%s: %s", group->name, expansion->problem->text);
    return good;
}

/* Each group gives the hosts that it names itself, so that a group may in turn be made from @all. */
static bool expand_all(struct expansion *expansion, struct strlist *names)
{
    struct selection all = {};
    size_t count = 0;
    const struct host_entry *hosts = hostsdb_hosts(expansion->db, &count);
    for (size_t i = 0; i < count; i++)
        strlist_add(&all.included, hosts[i].name);
    const struct host_group *groups = hostsdb_groups(expansion->db, &count);
    bool good = true;
    expansion->skip_groups = true;
    for (size_t i = 0; good && i < count; i++)
        good = expand_members(expansion, &groups[i], &all.included);
    expansion->skip_groups = false;
    good = good && resolve(&all, names, expansion->problem);
    strlist_free(&all.included);
    return good;
}

static bool add_group(struct expansion *expansion, const char *name, struct strlist *to)
{
    struct group_state *state = map_get(expansion->groups, name);
    if (state && !state->finished)
        return fail(expansion->problem, "@%s contains itself, through a cycle of groups; mend hosts.json",
                    name);
    if (state)
        return spend(expansion, &state->names, to);

    const struct host_group *group = hostsdb_find_group(expansion->db, name);
    if (!group && strcmp(name, "all") != 0)
        return fail(expansion->problem,
                    "unknown group @%.100s; groups are defined under \"groups\" in hosts.json", name);
    if (expansion->depth >= NESTING_LIMIT)
        return fail(expansion->problem, "@%s is nested more than %d groups deep", name, NESTING_LIMIT);
    state = xcalloc(1, sizeof(*state));
    map_put(expansion->groups, name, state);
    state->finished =
        group ? expand_members(expansion, group, &state->names) : expand_all(expansion, &state->names);
    return state->finished && spend(expansion, &state->names, to);
}

static bool add_term(struct expansion *expansion, const char *term, struct selection *selection)
{
    struct strlist *to = term[0] == '!' ? &selection->excluded : &selection->included;
    term += term[0] == '!';
    if (term[0] == '\0')
        return fail(expansion->problem, "the list of hosts has an empty name; look for a stray comma or !");
    if (term[0] == '@')
        return expansion->skip_groups || add_group(expansion, term + 1, to);
    struct strlist names = {};
    bool good = range_expand(term, RANGE_LIMIT, &names, expansion->problem) && spend(expansion, &names, to);
    strlist_free(&names);
    return good;
}

/* Takes the text up to a comma outside brackets, without spaces around it. *rest is NULL after the last. */
static char *take_term(const char **rest)
{
    const char *start = *rest + strspn(*rest, " \t");
    const char *end = start;
    for (int depth = 0; *end && (*end != ',' || depth > 0); end++)
        depth += (*end == '[') - (*end == ']');
    *rest = *end ? end + 1 : NULL;
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return xstrndup(start, (size_t)(end - start));
}

static bool expand_texts(struct expansion *expansion, const struct strlist *texts, struct strlist *names)
{
    struct selection selection = {};
    bool good = true;
    for (size_t i = 0; i < texts->count; i++) {
        for (const char *rest = texts->items[i]; good && rest;) {
            char *term = take_term(&rest);
            good = add_term(expansion, term, &selection);
            free(term);
        }
    }
    good = good && resolve(&selection, names, expansion->problem);
    strlist_free(&selection.included);
    strlist_free(&selection.excluded);
    return good;
}

static void free_group_state(void *value)
{
    struct group_state *state = value;
    strlist_free(&state->names);
    free(state);
}

bool hostset_expand(const struct hostsdb *db, const struct strlist *texts, struct strlist *names,
                    struct problem *problem)
{
    if (texts->count == 0 || (texts->count == 1 && texts->items[0][0] == '\0'))
        return fail(problem, "the set of hosts is empty; name a host, a range or a @group");
    struct expansion expansion = {.db = db, .groups = map_new(), .budget = NAME_BUDGET, .problem = problem};
    const char *more = texts->count > 1 ? ",..." : "";
    bool good = expand_texts(&expansion, texts, names);
    if (good && names->count == 0)
        good = fail(problem, "the set \"%.200s%s\" is empty; check its groups and exclusions",
                    texts->items[0], more);
    if (good && names->count > HOSTSET_LIMIT)
        good = fail(problem, "too many hosts: \"%.200s%s\" has %zu, and the limit is %d in a set; split it",
                    texts->items[0], more, names->count, HOSTSET_LIMIT);
    if (!good)
        strlist_free(names);
    map_free(expansion.groups, free_group_state);
    return good;
}

bool hostset_known(const struct hostsdb *db, struct strlist *names, struct problem *problem)
{
    struct expansion expansion = {.db = db, .budget = NAME_BUDGET, .problem = problem};
    return expand_all(&expansion, names);
}
