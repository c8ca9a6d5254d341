#include "core/gate/procfs.h"

#include "core/base/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As proc(5) numbers them. */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_CHILD_FAULTS = 11,
    FIELD_CAUGHT = 34,
};

static struct process_facts parse_stat(const char *text)
{
    const char *name = strchr(text, '(');
    const char *name_end = strrchr(text, ')'); /* the name may hold anything */
    if (!name || !name_end || name_end < name)
        return (struct process_facts){};
    uint64_t fields[FIELD_CAUGHT + 1];
    const char *at = name_end;
    for (int field = FIELD_STATE; field <= FIELD_CAUGHT; field++) {
        if (!(at = strchr(at, ' ')))
            return (struct process_facts){};
        fields[field] = strtoull(++at, NULL, 10);
    }
    struct process_facts facts = {
        .known = true,
        .parent = (pid_t)fields[FIELD_PARENT],
        .child_faults = fields[FIELD_CHILD_FAULTS],
        .caught = fields[FIELD_CAUGHT],
    };
    snprintf(facts.name, sizeof(facts.name), "%.*s", (int)(name_end - name - 1), name + 1);
    return facts;
}

/* Empty if it cannot be read. */
static char *read_entry(pid_t pid, const char *name)
{
    char path[32];
    struct buf text = {};
    snprintf(path, sizeof(path), "/proc/%d/%s", (int)pid, name);
    read_file(path, 64 * KIB, &text);
    return buf_take(&text);
}

struct process_facts process_facts(pid_t pid)
{
    char *text = read_entry(pid, "stat");
    struct process_facts facts = parse_stat(text);
    free(text);
    return facts;
}

bool process_has_other_group(pid_t pid)
{
    static const char label[] = "\nGid:";
    char *text = read_entry(pid, "status");
    const char *line = strstr(text, label);
    bool other = line && strtoul(line + strlen(label), NULL, 10) != getgid();
    free(text);
    return other;
}
