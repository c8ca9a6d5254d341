#include "core/request/validate_step.h"

#include "core/base/encode.h"
#include "core/base/text.h"

#include <stdlib.h>
#include <string.h>

#define MOST_VARIABLES 32
#define ARGUMENT_LIMIT MIB
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@$"

/* Refuses a whole command line, given where a list of words belongs. */
static bool fail_with_split(const char *cause, const char *line, const char *what, struct problem *problem)
{
    bool is_trial = strcmp(what, "validate") == 0 || strcmp(what, "check") == 0;
    bool is_plain = !strpbrk(line, "|&;<>$`*?\"'\\()") && strlen(line) <= LABEL_LIMIT;
    if (!is_plain && is_trial)
        return fail(problem, "%s. Send one command in \"%s\", each word on its own", cause, what);
    if (!is_plain)
        return fail(problem,
                    "%s. Send each word on its own in \"argv\"; for pipes use \"pipeline\", such as "
                    "[[\"dmesg\"],[\"tail\"]], and for a sequence use \"steps\"",
                    cause);
    json_object *words = js_words(line);
    problem_set(problem, "%s. Send \"%s\": %s", cause, is_trial ? what : "argv", js_print(words, NULL));
    json_object_put(words);
    return false;
}

bool refuse_command_line(json_object *json, struct problem *problem)
{
    const char *line = js_string(json, "command");
    if (!line)
        return true;
    return fail_with_split("unknown field \"command\": no shell reads a request", line, "argv", problem);
}

/* Under no_new_privs these could only fail, and less clearly (C12). */
static bool refuse_escalation(const struct strlist *argv, struct problem *problem)
{
    static const char *const escalators[] = {"sudo", "sudoedit", "su", "doas", "pkexec", "run0", NULL};
    const char *program = basename(argv->items[0]);
    if (!is_one_of(program, escalators))
        return true;
    bool plain =
        argv->count > 1 && argv->count < 32 && argv->items[1][0] != '-' && strcmp(program, "su") != 0;
    json_object *rest = js_strings(argv->items + 1, plain ? argv->count - 1 : 0);
    problem_set(problem,
                "an unprivileged command cannot gain privilege, so %s would fail. Leave it out and send "
                "\"privileged\": true%s%s",
                program, plain ? ", \"argv\": " : ", with \"run_as\" for a user other than root",
                plain ? js_print(rest, NULL) : "");
    json_object_put(rest);
    return false;
}

static bool check_program(const struct strlist *argv, const char *what, struct problem *problem)
{
    const char *program = argv->items[0];
    if (program[0] == '\0' || program[0] == '-')
        return fail(problem, "\"%s\" must start with a program, not with \"%.40s\"", what, program);
    bool has_arguments = strchr(program, ' ') && (program[0] != '/' || strstr(program, " -"));
    if (has_arguments && argv->count == 1)
        return fail_with_split("the program's name holds spaces, and no shell splits it", program, what,
                               problem);
    return true;
}

static bool read_argv(json_object *array, const char *what, const struct step *step, struct strlist *argv,
                      struct problem *problem)
{
    if (json_object_is_type(array, json_type_string))
        return fail_with_split("a command has the wrong type: it must be an array of strings",
                               json_object_get_string(array), what, problem);
    if (js_length(array) == 0)
        return fail(problem,
                    "\"%s\" must be an array of strings that starts with a program, such as [\"df\",\"-h\"]",
                    what);
    for (size_t i = 0; i < js_length(array); i++) {
        json_object *word = json_object_array_get_idx(array, i);
        if (json_object_is_type(word, json_type_string) && strchr(json_object_get_string(word), '\n'))
            return fail(problem,
                        "item %zu of \"%s\" holds a newline, and arguments may hold no control characters. "
                        "Send text of several lines in \"stdin\", or in a write step",
                        i + 1, what);
        if (!js_check_plain(word, what, ARGUMENT_LIMIT, problem))
            return fail(problem, "item %zu of %s", i + 1, problem->text);
        strlist_add(argv, json_object_get_string(word));
    }
    return check_program(argv, what, problem) && (step->privileged || refuse_escalation(argv, problem));
}

static bool has_pipeline(json_object *json)
{
    json_object *pipeline = json_object_object_get(json, "pipeline");
    return pipeline && (!json_object_is_type(pipeline, json_type_array) || js_length(pipeline) > 0);
}

bool validate_command(json_object *json, struct step *step, struct problem *problem)
{
    json_object *argv = json_object_object_get(json, "argv");
    json_object *pipeline = NULL;
    if (!js_get(json, "pipeline", json_type_array, &pipeline, problem))
        return false;
    size_t count = argv ? 1 : js_length(pipeline);
    if (argv && has_pipeline(json))
        return fail(problem, "give \"argv\" or \"pipeline\", not both");
    if (count > STEP_MOST_STAGES)
        return fail(problem, "\"pipeline\" has %zu stages, over the limit of %d", count, STEP_MOST_STAGES);
    step->stages = xcalloc(count, sizeof(*step->stages));
    step->stage_count = count;
    for (size_t i = 0; i < count; i++) {
        json_object *words = argv ? argv : json_object_array_get_idx(pipeline, i);
        if (!argv && !json_object_is_type(words, json_type_array))
            return fail(problem, "\"pipeline\" has the wrong type: it must be an array of arrays, such as "
                                 "[[\"dmesg\"],[\"tail\"]]");
        if (!read_argv(words, argv ? "argv" : "pipeline", step, &step->stages[i], problem))
            return false;
    }
    return true;
}

static bool read_text(json_object *json, const char *key, struct text *text, struct problem *problem)
{
    json_object *value = NULL;
    if (!js_get(json, key, json_type_string, &value, problem))
        return false;
    if (value)
        *text = (struct text){json_object_get_string(value), (size_t)json_object_get_string_len(value)};
    return text_is_utf8(text->data, text->len) || fail(problem, "\"%s\" is not valid UTF-8", key);
}

static bool read_path(json_object *json, const char *key, const char **path, struct problem *problem)
{
    if (!js_get_plain(json, key, PATH_LIMIT, path, problem))
        return false;
    if (*path && (*path)[0] != '/')
        return fail(problem, "\"%s\" must be an absolute path, starting with /; nothing expands ~", key);
    return true;
}

static bool may_set_variable(const char *name)
{
    static const char *const names[] = {"LANG", "TZ", "TERM", "HOME", "DEBIAN_FRONTEND", NULL};
    size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    bool is_locale = strncmp(name, "LC_", 3) == 0 && length > 3 && length < 32 && name[length] == '\0';
    return is_locale || is_one_of(name, names);
}

static bool read_env(json_object *json, const struct strlist *defaults, struct strlist *env,
                     struct problem *problem)
{
    json_object *variables = NULL;
    if (!js_get(json, "env", json_type_object, &variables, problem))
        return false;
    for (size_t i = 0; i < defaults->count; i++) {
        char *name = xstrndup(defaults->items[i], strcspn(defaults->items[i], "="));
        if (!js_string(variables, name))
            strlist_add(env, defaults->items[i]);
        free(name);
    }
    if (!variables)
        return true;
    struct json_object_iter variable;
    json_object_object_foreachC(variables, variable)
    {
        if (!may_set_variable(variable.key))
            return fail(
                problem,
                "\"env\" may set only LANG, LC_*, TZ, TERM, HOME and DEBIAN_FRONTEND, not \"%.64s\". "
                "For others, run env, where the operator sees them: [\"env\",\"NAME=value\",\"program\"]",
                variable.key);
        if (!variable.val)
            continue;
        if (!js_check_plain(variable.val, variable.key, PATH_LIMIT, problem))
            return fail(problem, "in \"env\", %s", problem->text);
        if (env->count == MOST_VARIABLES)
            return fail(problem, "\"env\" is over the limit of %d variables", MOST_VARIABLES);
        strlist_adopt(env, xasprintf("%s=%s", variable.key, json_object_get_string(variable.val)));
    }
    return true;
}

static bool is_account_name(const char *name, size_t length)
{
    return length > 0 && name[0] != '-' && strspn(name, NAME_CHARACTERS) == length;
}

bool validate_settings(json_object *json, const struct step *defaults, struct step *step,
                       struct problem *problem)
{
    step->privileged = defaults->privileged;
    step->cwd = defaults->cwd;
    if (!js_get_bool(json, "privileged", &step->privileged, problem) ||
        !js_get_plain(json, "run_as", LABEL_LIMIT, &step->run_as, problem) ||
        !read_path(json, "cwd", &step->cwd, problem) ||
        !read_env(json, &defaults->env, &step->env, problem) ||
        !read_text(json, "stdin", &step->input, problem))
        return false;
    if (step->run_as && !step->privileged)
        return fail(problem, "\"run_as\" goes through sudo, so it needs \"privileged\": true");
    if (step->run_as && !is_account_name(step->run_as, strlen(step->run_as)))
        return fail(problem, "\"run_as\" must be a user's name");
    if (!step->run_as && step->privileged)
        step->run_as = defaults->run_as;
    return true;
}

static bool read_mode_and_owner(json_object *json, struct file_step *file, struct problem *problem)
{
    const char *mode = NULL;
    if (!js_get_plain(json, "mode", LABEL_LIMIT, &mode, problem))
        return fail(problem, "%s. Send octal digits in quotes, such as \"0644\"", problem->text);
    if (mode) {
        size_t digits = strspn(mode, "01234567");
        file->mode = (int)strtol(mode, NULL, 8);
        if (mode[digits] != '\0' || digits < 3 || digits > 5 || file->mode > 07777)
            return fail(problem, "\"mode\" must be octal digits, such as \"0644\"");
    }
    if (!js_get_plain(json, "owner", LABEL_LIMIT, &file->owner, problem))
        return false;
    if (!file->owner)
        return true;
    size_t user_length = strcspn(file->owner, ":");
    const char *group = file->owner[user_length] ? file->owner + user_length + 1 : NULL;
    bool user_fits = is_account_name(file->owner, user_length) || (group && user_length == 0);
    if (!user_fits || (group && !is_account_name(group, strlen(group))))
        return fail(problem, "\"owner\" must be USER, USER:GROUP or :GROUP");
    return true;
}

static bool read_change_options(json_object *json, struct step *step, struct problem *problem)
{
    json_object *validate = json_object_object_get(json, "validate");
    json_object *check = json_object_object_get(json, "check");
    return read_mode_and_owner(json, &step->file, problem) &&
           (!validate || read_argv(validate, "validate", step, &step->file.validate, problem)) &&
           (!check || read_argv(check, "check", step, &step->file.check, problem));
}

static bool read_source(json_object *json, struct source *source, struct problem *problem)
{
    static const char *const keys[] = {"name", "size", "sha256", NULL};
    int64_t size = -1;
    if (!js_check_keys(json, keys, problem) ||
        !js_get_plain(json, "name", PATH_LIMIT, &source->name, problem) ||
        !js_get_int(json, "size", 0, INT64_MAX - 1, &size, problem) ||
        !js_get_plain(json, "sha256", LABEL_LIMIT, &source->sha256, problem))
        return false;
    if (!source->name || size < 0 || !source->sha256 || !is_hex(source->sha256, SHA256_HEX_SIZE - 1))
        return fail(problem, "\"source\" needs \"name\", \"size\", and \"sha256\" in lower-case hex");
    source->size = (uint64_t)size;
    return true;
}

static bool read_write_step(json_object *json, struct step *step, struct problem *problem)
{
    static const char *const keys[] = {"path",  "content",  "source", "mode",
                                       "owner", "validate", "check",  NULL};
    json_object *source = NULL;
    if (!js_check_keys(json, keys, problem) || !read_text(json, "content", &step->file.content, problem) ||
        !js_get(json, "source", json_type_object, &source, problem))
        return false;
    if (!source == !step->file.content.data)
        return fail(problem, "a write step needs either \"content\" or \"source\"");
    return (!source || read_source(source, &step->file.source, problem)) &&
           read_change_options(json, step, problem);
}

static bool read_edit_step(json_object *json, struct step *step, struct problem *problem)
{
    static const char *const keys[] = {"path", "old", "new", "mode", "owner", "validate", "check", NULL};
    if (!js_check_keys(json, keys, problem) || !read_text(json, "old", &step->file.old_text, problem) ||
        !read_text(json, "new", &step->file.new_text, problem))
        return false;
    if (step->file.old_text.len == 0 || !step->file.new_text.data)
        return fail(problem, "an edit needs \"old\", text that occurs exactly once, and \"new\"; to replace "
                             "the whole file, write its \"content\"");
    return read_change_options(json, step, problem);
}

static bool read_read_step(json_object *json, struct step *step, struct problem *problem)
{
    static const char *const keys[] = {"path", "offset", "length", NULL};
    int64_t offset = 0;
    int64_t length = 0;
    if (!js_check_keys(json, keys, problem) ||
        !js_get_int(json, "offset", 0, INT64_MAX / 2, &offset, problem) ||
        !js_get_int(json, "length", 1, INT64_MAX / 2, &length, problem))
        return false;
    step->file.offset = (uint64_t)offset;
    step->file.length = (uint64_t)length;
    return true;
}

static bool read_file_step(json_object *json, struct step *step, struct problem *problem)
{
    step->file.mode = -1;
    if (!read_path(json, "path", &step->file.path, problem))
        return false;
    if (!step->file.path)
        return fail(problem, "\"%s\" needs a \"path\"", step_kind_name(step->kind));
    if (step->kind == STEP_READ)
        return read_read_step(json, step, problem);
    return step->kind == STEP_WRITE ? read_write_step(json, step, problem)
                                    : read_edit_step(json, step, problem);
}

static bool read_reboot_step(json_object *json, struct step *step, struct problem *problem)
{
    if (json_object_object_length(json) > 0)
        return fail(problem, "a reboot step takes no fields: {\"reboot\": {}}");
    if (!step->privileged || (step->run_as && strcmp(step->run_as, "root") != 0))
        return fail(problem, "a reboot needs root: give that step \"privileged\": true, as root");
    step->stages = xcalloc(1, sizeof(*step->stages));
    step->stage_count = 1;
    strlist_add(&step->stages[0], "reboot");
    return true;
}

bool validate_step(json_object *json, const struct step *defaults, struct step *step, struct problem *problem)
{
    static const char *const keys[] = {"argv",   "pipeline",   "read",         "write", "edit",
                                       "reboot", "privileged", "run_as",       "env",   "cwd",
                                       "stdin",  "keep_going", "takes_secret", NULL};
    if (!json_object_is_type(json, json_type_object))
        return fail(problem, "a step must be an object, such as {\"argv\": [\"uptime\"]}");
    if (!refuse_command_line(json, problem) || !js_check_keys(json, keys, problem) ||
        !validate_settings(json, defaults, step, problem) ||
        !js_get_bool(json, "keep_going", &step->keep_going, problem) ||
        !js_get_bool(json, "takes_secret", &step->takes_secret, problem))
        return false;

    size_t kinds = json_object_object_get(json, "argv") || has_pipeline(json);
    json_object *body = NULL;
    for (enum step_kind kind = STEP_READ; kind <= STEP_REBOOT; kind++) {
        if (!json_object_object_get(json, step_kind_name(kind)))
            continue;
        if (!js_get(json, step_kind_name(kind), json_type_object, &body, problem))
            return false;
        step->kind = kind;
        kinds++;
    }
    if (kinds != 1)
        return fail(problem,
                    "the step %s: it needs exactly one of argv, pipeline, read, write, edit and reboot",
                    kinds == 0 ? "is empty" : "does several things");
    if (step->kind == STEP_COMMAND)
        return validate_command(json, step, problem);
    if (step->input.data || step->takes_secret)
        return fail(problem, "\"stdin\" and \"takes_secret\" are for commands, not for a %s step",
                    step_kind_name(step->kind));
    return step->kind == STEP_REBOOT ? read_reboot_step(body, step, problem)
                                     : read_file_step(body, step, problem);
}

void step_clear(struct step *step)
{
    for (size_t i = 0; i < step->stage_count; i++)
        strlist_free(&step->stages[i]);
    free(step->stages);
    strlist_free(&step->env);
    strlist_free(&step->file.validate);
    strlist_free(&step->file.check);
}
