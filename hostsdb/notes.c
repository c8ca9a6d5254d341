#include "hostsdb/notes.h"

#include "core/base/files.h"
#include "core/base/paths.h"
#include "hostsdb/hostname.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define NOTES_NAME "notes.json"
#define NOTES_FORMAT 1
#define NOTES_LIMIT (4 * MIB)
#define LOCK_TRIES 500
#define LOCK_PAUSE_US 10000

static json_object *parse_notes(const struct buf *text, struct problem *problem)
{
    json_object *file = js_parse(buf_text(text), text->len, problem);
    json_object *hosts = js_member(file, "hosts", json_type_object);
    if (file && (!hosts || js_int(file, "version") != NOTES_FORMAT)) {
        problem_set(problem, "its format is not version %d", NOTES_FORMAT);
        hosts = NULL;
    }
    json_object_get(hosts);
    json_object_put(file);
    return hosts;
}

json_object *notes_load(struct problem *problem)
{
    char *path = state_path(NOTES_NAME, problem);
    if (!path)
        return NULL;
    struct buf text = {};
    json_object *hosts = NULL;
    if (read_file(path, NOTES_LIMIT, &text))
        hosts = parse_notes(&text, problem);
    else if (errno == ENOENT)
        hosts = js_object();
    else
        problem_set(problem, "%s", strerror(errno));
    if (!hosts)
        problem_set(problem, "cannot read %s: %s; mend or remove that file", path, problem->text);
    buf_free(&text);
    free(path);
    return hosts;
}

static void set_note(json_object *notes, const char *field, const char *text)
{
    if (text && text[0] == '\0')
        json_object_object_del(notes, field);
    else
        js_set_string(notes, field, text);
}

static bool save(json_object *hosts, const char *folder, struct problem *problem)
{
    json_object *file = js_object();
    js_set_int(file, "version", NOTES_FORMAT);
    js_set(file, "hosts", json_object_get(hosts));
    size_t length = 0;
    const char *text = js_print(file, &length);
    char *path = xasprintf("%s/" NOTES_NAME, folder);
    bool saved = length <= NOTES_LIMIT
                     ? replace_file(path, text, length, problem)
                     : fail(problem, "%s would pass its limit of 4 MiB; remove some notes", path);
    free(path);
    json_object_put(file);
    return saved;
}

static bool update_locked(const char *folder, const struct host_name *name, const char *description,
                          const char *os, struct problem *problem)
{
    json_object *hosts = notes_load(problem);
    if (!hosts)
        return false;
    char *key = host_name_key(name);
    json_object *notes = js_member(hosts, key, json_type_object);
    if (!notes)
        notes = js_set(hosts, key, js_object());
    set_note(notes, "description", description);
    set_note(notes, "os", os);
    if (json_object_object_length(notes) == 0)
        json_object_object_del(hosts, key);
    bool saved = save(hosts, folder, problem);
    free(key);
    json_object_put(hosts);
    return saved;
}

/* Several agents may take notes at once. */
static bool lock(int fd)
{
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
            return false;
        usleep(LOCK_PAUSE_US);
    }
    return true;
}

bool notes_update(const char *host, const char *description, const char *os, struct problem *problem)
{
    struct host_name name;
    char *folder = state_path("", problem);
    if (!folder || !host_name_parse(host, &name, problem) || !make_private_folder(folder, problem)) {
        free(folder);
        return false;
    }
    char *lock_path = xasprintf("%s/notes.lock", folder);
    int fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    bool saved = fd >= 0 && lock(fd) ? update_locked(folder, &name, description, os, problem)
                                     : fail(problem, "cannot lock %s: %s", lock_path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(lock_path);
    free(folder);
    return saved;
}
