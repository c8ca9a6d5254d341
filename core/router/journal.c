#include "core/router/journal.h"

#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/router/run.h"
#include "hostsdb/hostname.h"
#include "hostsdb/hostset.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT 1
#define KEPT_SECONDS (15L * 24 * 3600) /* a week's time limit, and a week in the host's spool */
#define FILE_LIMIT (64 * MIB)

char *journal_open(struct problem *problem)
{
    char *folder = state_path("jobs", problem);
    if (!folder || !make_private_folder(folder, problem)) {
        free(folder);
        return NULL;
    }
    DIR *files = opendir(folder);
    for (const struct dirent *file = NULL; files && (file = readdir(files));) {
        struct stat status;
        if (fstatat(dirfd(files), file->d_name, &status, 0) == 0 &&
            time(NULL) - status.st_mtime > KEPT_SECONDS)
            unlinkat(dirfd(files), file->d_name, 0);
    }
    if (files)
        closedir(files);
    return folder;
}

static char *path_for(const struct router *router, const char *id)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(digest, id, strlen(id));
    return xasprintf("%s/%.32s.jsonl", router->journal_folder, digest);
}

static void add_line(struct buf *lines, json_object *line)
{
    buf_puts(lines, js_print(line, NULL));
    buf_putc(lines, '\n');
    json_object_put(line);
}

static json_object *header_line(const struct job *job)
{
    json_object *line = js_object();
    js_set_int(line, "format", FORMAT);
    js_set_string(line, "boot_id", job->router->boot_id);
    js_set_int(line, "uid", job->asker.uid);
    js_set_string(line, "summary", job->summary);
    js_set_bool(line, "per_host", job->per_host);
    js_set_bool(line, "per_step", job->per_step);
    js_set_int(line, "time_limit", job->time_limit);
    json_object *steps = js_set(line, "steps", js_array());
    for (size_t i = 0; i < job->step_count; i++) {
        json_object *step = js_append(steps, js_object());
        js_set_string(step, "label", job->shapes[i].label);
        js_set_int(step, "stages", (int64_t)job->shapes[i].stages);
        js_set_bool(step, "reboots", job->shapes[i].reboots);
    }
    json_object *hosts = js_set(line, "hosts", js_array());
    FOR_EACH_RUN (run, job)
        js_append(hosts, js_text(run->name, strlen(run->name)));
    return line;
}

static json_object *host_line(const struct run *run)
{
    json_object *line = js_object();
    js_set_int(line, "host", run - run->job->runs);
    if (run->same_as) {
        js_set_int(line, "same_as", run->same_as - run->job->runs);
    } else if (run->state == RUN_DONE) {
        js_set_string(line, "outcome", outcome_name(run->outcome));
        js_set_string(line, "message", run->message);
    } else {
        js_set_string(line, "gate", run->legs[run->leg].address.gate);
        js_set_string(line, "token", run->legs[run->leg].address.token);
        js_set_string(line, "boot_id", run->legs[run->leg].boot_id);
    }
    return line;
}

bool journal_starts(struct job *job, struct run *const *runs, size_t count, struct problem *problem)
{
    struct buf lines = {};
    if (!job->journaled) {
        add_line(&lines, header_line(job));
        FOR_EACH_RUN (run, job)
            if (run->state == RUN_DONE)
                add_line(&lines, host_line(run));
    }
    for (size_t i = 0; i < count; i++)
        add_line(&lines, host_line(runs[i]));
    char *path = path_for(job->router, job->id);
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | (job->journaled ? 0 : O_CREAT | O_EXCL), 0600);
    bool written = fd >= 0 && write_all(fd, lines.data, lines.len);
    if (!written)
        problem_set(problem, "nothing more runs, as the router cannot note the job in %s: %s",
                    job->router->journal_folder, strerror(errno));
    job->journaled |= fd >= 0;
    if (fd >= 0)
        close(fd);
    free(path);
    buf_free(&lines);
    return written;
}

void journal_remove(struct job *job)
{
    if (!job->journaled)
        return;
    char *path = path_for(job->router, job->id);
    unlink(path);
    free(path);
    job->journaled = false;
}

bool journal_has(const struct router *router, const char *id)
{
    char *path = path_for(router, id);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

static const char *text_of(json_object *json, const char *key)
{
    const char *text = js_string(json, key);
    return text ? text : "";
}

static bool read_names(json_object *hosts, struct strlist *names)
{
    for (size_t i = 0; i < js_length(hosts); i++) {
        struct host_name parts;
        struct problem problem;
        const char *name = json_object_get_string(json_object_array_get_idx(hosts, i));
        if (!name || !host_name_parse(name, &parts, &problem))
            return false;
        strlist_add(names, name);
    }
    return names->count > 0 && names->count <= HOSTSET_LIMIT;
}

static struct job *job_from_header(struct router *router, const char *id, json_object *header)
{
    struct strlist names = {};
    json_object *steps = js_member(header, "steps", json_type_array);
    if (js_int(header, "format") != FORMAT || js_length(steps) == 0 ||
        js_length(steps) > REQUEST_MOST_STEPS ||
        !read_names(js_member(header, "hosts", json_type_array), &names)) {
        strlist_free(&names);
        return NULL;
    }
    struct job *job = job_new(router, id, &names);
    job->asker.uid = (uid_t)js_int(header, "uid");
    job->summary = xstrdup(text_of(header, "summary"));
    job->per_host = js_bool(header, "per_host");
    job->per_step = js_bool(header, "per_step");
    job->time_limit = (unsigned)MAX(js_int(header, "time_limit"), 1);
    job->step_count = js_length(steps);
    job->shapes = xcalloc(job->step_count, sizeof(*job->shapes));
    for (size_t i = 0; i < job->step_count; i++) {
        json_object *step = json_object_array_get_idx(steps, i);
        job->shapes[i] = (struct step_shape){
            .label = xstrdup(text_of(step, "label")),
            .stages = (size_t)MIN(MAX(js_int(step, "stages"), 1), STEP_MOST_STAGES),
            .reboots = js_bool(step, "reboots"),
        };
    }
    job->journaled = job->halted = true;
    job->phase = JOB_DONE;
    job->ended_ms = now_ms();
    return job;
}

static void apply_host_line(struct job *job, json_object *line)
{
    uint64_t index = (uint64_t)js_int(line, "host");
    if (!js_member(line, "host", json_type_int) || index >= job->run_count)
        return;
    struct run *run = &job->runs[index];
    enum outcome outcome = OUTCOME_OK;
    if (js_member(line, "same_as", json_type_int) && (uint64_t)js_int(line, "same_as") < index) {
        run->same_as = &job->runs[js_int(line, "same_as")];
        run_end(run, OUTCOME_OK, NULL);
    } else if (outcome_parse(js_string(line, "outcome"), &outcome)) {
        run_end(run, outcome, js_string(line, "message"));
    } else if (is_hex(text_of(line, "gate"), TOKEN_SIZE - 1) &&
               is_hex(text_of(line, "token"), TOKEN_SIZE - 1)) {
        run_add_leg(run, text_of(line, "gate"), text_of(line, "token"), text_of(line, "boot_id"));
        run->leg = 0;
        run_end(run, OUTCOME_LOST,
                "the console restarted while it ran; `wait` for this job to learn how it ended");
    }
}

static json_object *next_line(const char **rest)
{
    struct problem problem;
    const char *line = *rest;
    size_t length = strcspn(line, "\n");
    *rest += length + (line[length] == '\n');
    return js_parse(line, length, &problem);
}

struct job *journal_load(struct router *router, const char *id)
{
    char *path = path_for(router, id);
    struct buf text = {};
    read_file(path, FILE_LIMIT, &text);
    free(path);
    const char *rest = buf_text(&text);
    json_object *header = next_line(&rest);
    struct job *job = job_from_header(router, id, header);
    while (job && *rest) {
        json_object *line = next_line(&rest);
        apply_host_line(job, line);
        json_object_put(line);
    }
    /* The file is not synced, so after this machine's own reboot its last lines may be missing. */
    bool is_whole = strcmp(text_of(header, "boot_id"), router->boot_id) == 0;
    for (size_t i = 0; job && i < job->run_count; i++) {
        if (job->runs[i].state != RUN_DONE && is_whole)
            run_end(&job->runs[i], OUTCOME_SKIPPED, "the console ended before this host's turn");
        else if (job->runs[i].state != RUN_DONE)
            run_end(&job->runs[i], OUTCOME_LOST,
                    "this machine restarted, and has no record of whether this host's turn came");
    }
    json_object_put(header);
    buf_free(&text);
    return job;
}
