#include "core/gate/file_helper.h"

#include "core/base/text.h"
#include "core/gate/file_policy.h"
#include "core/gate/programs.h"
#include "core/gate/task_host.h"

#include <stdlib.h>
#include <string.h>

#define SHELL_PATH "/bin/sh"
#define RECORD_LIMIT (16 * KIB)
#define REFUSAL_MARK "fleetgate: "

static const char script[] = {
#embed "file_helper.sh"
};

struct helper {
    struct task *task;
    const struct helper_calls *calls;
    void *arg;
    struct command *command;
    struct buf record;
    struct buf errors;
    uint64_t expected;
    char *first_record; /* which the facts point into */
    struct file_facts facts;
};

static bool read_facts(struct file_facts *facts, char *record)
{
    const char *word = strsep(&record, "\n");
    if (strcmp(word, "found") == 0) {
        const char *size = strsep(&record, "\n");
        const char *mode = strsep(&record, "\n");
        const char *links = strsep(&record, "\n");
        facts->uid = strsep(&record, "\n");
        facts->gid = strsep(&record, "\n");
        facts->user = strsep(&record, "\n");
        facts->group = strsep(&record, "\n");
        if (!record || !text_to_number(size, INT64_MAX, &facts->size) ||
            !text_to_number(links, INT64_MAX, &facts->links))
            return false;
        facts->mode = (unsigned)strtoul(mode, NULL, 8);
        facts->exists = true;
    } else if (strcmp(word, "absent") != 0) {
        return false;
    }
    facts->path = record;
    return record != NULL;
}

static void take_record(struct helper *helper)
{
    char *record = buf_take(&helper->record);
    if (!helper->first_record) {
        helper->first_record = record;
        if (read_facts(&helper->facts, record))
            helper->calls->found(helper->arg);
        else
            command_close_input(helper->command);
        return;
    }
    char *path = record;
    const char *word = strsep(&path, "\n");
    if (helper->facts.path && helper->calls->said)
        helper->calls->said(helper->arg, word, path ? path : "");
    free(record);
}

static void keep_some(struct buf *buf, const char *data, size_t length)
{
    buf_add(buf, data, MIN(length, RECORD_LIMIT - buf->len));
}

static bool on_output(void *arg, unsigned stream, const char *data, size_t length)
{
    struct helper *helper = arg;
    bool has_room = true;
    if (stream != STREAM_STDOUT) {
        keep_some(&helper->errors, data, length);
        return true;
    }
    for (size_t taken = 0; length > 0; data += taken, length -= taken) {
        if (helper->expected > 0) {
            taken = (size_t)MIN(length, helper->expected);
            helper->expected -= taken;
            has_room = helper->calls->content(helper->arg, data, taken);
            continue;
        }
        taken = strnlen(data, length);
        keep_some(&helper->record, data, taken);
        if (taken < length) {
            taken++;
            take_record(helper);
        }
    }
    return has_room;
}

static void on_consumed(void *arg, size_t length)
{
    struct helper *helper = arg;
    if (helper->calls->consumed)
        helper->calls->consumed(helper->arg, length);
}

bool helper_refused(const struct helper *helper)
{
    return strstr(buf_text(&helper->errors), REFUSAL_MARK) != NULL;
}

static void on_ended(void *arg, const struct command_end *end)
{
    struct helper *helper = arg;
    if (end->outcome == OUTCOME_NOT_STARTED) {
        task_not_started(helper->task, end->problem.text);
        return;
    }
    if (helper->errors.len > 0 && helper->errors.data[helper->errors.len - 1] == '\n')
        buf_truncate(&helper->errors, helper->errors.len - 1);
    const char *errors = buf_text(&helper->errors);
    struct problem failure;
    if (helper_refused(helper))
        problem_set(&failure, "%s", strstr(errors, REFUSAL_MARK) + strlen(REFUSAL_MARK));
    else
        problem_set(&failure, "the step's shell was cut short, with exit code %d%s%s",
                    end->stages[0].exit_code, errors[0] ? ": " : "", errors);
    bool failed = end->stages[0].exit_code != 0 || helper_refused(helper) || !helper->facts.path;
    helper->calls->ended(helper->arg, end, failed ? failure.text : NULL);
}

static bool check_tools(struct problem *problem)
{
    static const char *const tools[] = {"sh", "chmod", "chown", "cp",       "dd", "flock", "grep", "id",
                                        "ln", "mkdir", "mv",    "readlink", "rm", "rmdir", "stat", "sync"};
    static const char *const folders[] = {"/usr/bin", "/bin"};
    bool safe = true;
    for (size_t i = 0; safe && i < COUNT_OF(tools) * COUNT_OF(folders); i++) {
        char *path = xasprintf("%s/%s", folders[i % COUNT_OF(folders)], tools[i / COUNT_OF(folders)]);
        if (program_is_writable(path))
            safe =
                fail(problem,
                     "the login user can overwrite %s, which a file step would run with privilege; give it "
                     "and its folders back to root",
                     path);
        free(path);
    }
    return safe;
}

struct helper *helper_start(struct task *task, const struct helper_calls *calls, void *arg)
{
    const struct step *step = task_step(task);
    const struct runtime *runtime = task_runtime(task);
    struct problem problem;
    if (step->privileged && !runtime->rules.login_is_root && !check_tools(&problem)) {
        task_not_started(task, problem.text);
        return NULL;
    }
    const char *links = step->privileged || runtime->rules.login_is_root ? "guarded" : "open";
    const char *const words[] = {"sh", "-s", "--", step_kind_name(step->kind), step->file.path, links};
    struct strlist argv = {};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        strlist_add(&argv, words[i]);
    policy_files_list(&argv, runtime->config);

    struct helper *helper = xcalloc(1, sizeof(*helper));
    *helper = (struct helper){.task = task, .calls = calls, .arg = arg};
    /* The shell reads ahead, so no order may follow the script before its first record. */
    struct command_spec spec = {
        .stages = &(struct launch){.path = SHELL_PATH, .argv = argv.items},
        .stage_count = 1,
        .input = {script, sizeof(script)},
        .more_input = true,
        .output = on_output,
        .consumed = on_consumed,
        .ended = on_ended,
        .arg = helper,
    };
    helper->command = command_start(task, &spec);
    strlist_free(&argv);
    return helper;
}

struct command *helper_command(const struct helper *helper)
{
    return helper->command;
}

const struct file_facts *helper_facts(const struct helper *helper)
{
    return &helper->facts;
}

void helper_order(struct helper *helper, const char *format, ...)
{
    struct buf line = {};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&line, format, arguments);
    va_end(arguments);
    buf_putc(&line, '\n');
    command_write(helper->command, line.data, line.len);
    buf_free(&line);
}

void helper_expect(struct helper *helper, uint64_t length)
{
    helper->expected = length;
}

void helper_end_task(const struct helper *helper, enum file_state state, uint64_t size, const char *message)
{
    const char *path = helper->facts.path ? helper->facts.path : task_step(helper->task)->file.path;
    struct step_end end = {
        .stages = {{.exit_code = state == FILE_FAILED || state == FILE_RESTORED}},
        .stage_count = 1,
        .file_state = state,
        .file_path = (char *)path,
        .file_size = size,
        .message = (char *)message,
    };
    task_end(helper->task, &end);
}

void helper_free(struct helper *helper)
{
    if (!helper)
        return;
    command_free(helper->command);
    buf_free(&helper->record);
    buf_free(&helper->errors);
    free(helper->first_record);
    free(helper);
}
