#include "core/client/commands.h"
#include "core/client/connection.h"
#include "core/client/flags.h"
#include "core/client/follow.h"

#include <stdlib.h>
#include <string.h>

/* A name may hold colons but no slash, and the path starts with one. */
static bool set_target(const char *source, const char *target, json_object *request, json_object *write_step,
                       struct problem *problem)
{
    const char *path = strchr(target, '/');
    if (!path || path - target < 2 || path[-1] != ':')
        return fail(problem, "the target must be HOSTS:PATH with an absolute path, as in web01:/etc/motd%s",
                    strstr(source, ":/") ? ". To fetch a file: fleetgate run -H HOST -- cat PATH >FILE" : "");
    struct strlist sets = {};
    strlist_adopt(&sets, xstrndup(target, (size_t)(path - 1 - target)));
    flags_hosts(&sets, request);
    strlist_free(&sets);

    char *whole = xasprintf("%s%s", path, path[strlen(path) - 1] == '/' ? basename(source) : "");
    js_set_string(write_step, "path", whole);
    free(whole);
    return true;
}

static bool set_words(const struct invocation *invocation, const char *name, json_object *write_step,
                      struct problem *problem)
{
    const char *text = option_text(invocation, name);
    if (!text)
        return true;
    if (text[0] == '[')
        return flags_json(name, text, strlen(text), write_step, problem);
    if (strpbrk(text, "\"'\\|&;<>"))
        return fail(problem, "no shell reads --%s; give plain words, or a JSON array of them", name);
    js_set(write_step, name, js_words(text));
    return true;
}

static int copy(const struct invocation *invocation)
{
    json_object *request = new_request("exec");
    json_object *step = js_append(js_set(request, "steps", js_array()), js_object());
    json_object *write_step = js_set(step, "write", js_object());
    js_set_string(write_step, "source", operand(invocation, 0));
    js_set_string(write_step, "mode", option_text(invocation, "mode"));
    js_set_string(write_step, "owner", option_text(invocation, "owner"));

    struct problem problem;
    if (set_target(operand(invocation, 0), operand(invocation, 1), request, write_step, &problem) &&
        set_words(invocation, "validate", write_step, &problem) &&
        set_words(invocation, "check", write_step, &problem) && flags_labels(invocation, request, &problem) &&
        flags_fleet(invocation, request, &problem))
        return follow_request(invocation, request, SHOW_REPORT);
    json_object_put(request);
    return usage_error(&copy_command, problem.text);
}

const struct command copy_command = {
    .name = "copy",
    .summary = "Copy a local file to hosts, atomically",
    .operands = "FILE HOSTS:PATH",
    .operand_kind = ARGUMENT_FILE,
    .least_operands = 2,
    .most_operands = 2,
    .description =
        "The prompt shows the file's name, size and SHA-256, and each host checks what it gets against that "
        "digest before it replaces PATH. A PATH that ends with / gets the file's own name. A file that exists "
        "keeps its owner and mode; a new one is 0644. Exit statuses are as for run.\n"
        "A COMMAND is words separated by spaces, or a JSON array of words.",
    .options =
        (const struct command_option[]){
            {"mode", 0, ARGUMENT_TEXT, "OCTAL", "The file's mode, such as 0640", false},
            {"owner", 0, ARGUMENT_TEXT, "USER:GROUP", "The file's owner", false},
            {"validate", 0, ARGUMENT_TEXT, "COMMAND", "Must succeed before the swap; {} is the new file",
             false},
            {"check", 0, ARGUMENT_TEXT, "COMMAND", "Must succeed after the swap, or the old file returns",
             false},
            FLEET_OPTIONS,
            LABEL_OPTIONS,
            {},
        },
    .examples =
        (const struct command_example[]){
            {"Install a program", "fleetgate copy --mode 0755 ./backup @all:/usr/local/bin/"},
            {"Replace a configuration, and undo that where it is broken",
             "fleetgate copy --check 'nginx -t' nginx.conf @web:/etc/nginx/nginx.conf"},
            {},
        },
    .run = copy,
};
