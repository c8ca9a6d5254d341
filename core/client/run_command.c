#include "core/base/system_path.h"
#include "core/client/commands.h"
#include "core/client/connection.h"
#include "core/client/flags.h"
#include "core/client/follow.h"
#include "core/client/outlet.h"
#include "core/client/reply.h"

#include <stdlib.h>
#include <string.h>

static bool set_steps(const char *value, json_object *request, struct problem *problem)
{
    if (value[0] == '[')
        return flags_json("steps", value, strlen(value), request, problem);
    struct buf text = {};
    bool good = flags_read_file(value, &text, problem) &&
                flags_json("steps", buf_text(&text), text.len, request, problem);
    buf_free(&text);
    return good;
}

static bool set_command(const struct invocation *invocation, json_object *request, struct problem *problem)
{
    const struct strlist *argv = operands(invocation);
    const char *steps = option_text(invocation, "steps"), *pipeline = option_text(invocation, "pipeline");
    if ((argv->count > 0) + (steps != NULL) + (pipeline != NULL) != 1)
        return fail(problem, "give one of these: -- PROGRAM ARG..., --pipeline or --steps");
    if (steps)
        return set_steps(steps, request, problem);
    if (pipeline)
        return flags_json("pipeline", pipeline, strlen(pipeline), request, problem);
    js_set(request, "argv", js_strings(argv->items, argv->count));
    return true;
}

static bool set_env(const struct strlist *settings, json_object *request, struct problem *problem)
{
    json_object *env = settings->count > 0 ? js_set(request, "env", js_object()) : NULL;
    for (size_t i = 0; i < settings->count; i++) {
        const char *setting = settings->items[i], *equals = strchr(setting, '=');
        if (!equals)
            return fail(problem, "--env takes NAME=VALUE, not '%s'", setting);
        char *name = xstrndup(setting, (size_t)(equals - setting));
        js_set_string(env, name, equals + 1);
        free(name);
    }
    return true;
}

static bool set_secret(const struct invocation *invocation, json_object *request, struct problem *problem)
{
    if (!option_given(invocation, "secret"))
        return !option_given(invocation, "secret-fd") || fail(problem, "--secret-fd needs --secret LABEL");
    json_object *secret = js_set(request, "secret", js_object());
    js_set_string(secret, "label", option_text(invocation, "secret"));
    js_set_bool(secret, "fd", option_given(invocation, "secret-fd"));
    return true;
}

/* For those who type `run HOST COMMAND`, as they would for ssh. */
static int add_host_hint(const struct invocation *invocation, int status)
{
    if (status != EXIT_NOTHING_RAN || option_given(invocation, "host") || operands(invocation)->count < 2 ||
        strchr(operand(invocation, 0), '/'))
        return status;
    char *program = program_find(operand(invocation, 0));
    if (!program)
        complain("to run on another machine, name it after -H");
    free(program);
    return status;
}

static int run(const struct invocation *invocation)
{
    struct problem problem;
    json_object *request = new_request("exec");
    flags_hosts(option_values(invocation, "host"), request);
    js_set_string(request, "cwd", option_text(invocation, "cwd"));
    js_set_bool(request, "forward_agent", option_given(invocation, "forward-agent"));
    if (set_command(invocation, request, &problem) && flags_labels(invocation, request, &problem) &&
        flags_fleet(invocation, request, &problem) && flags_input(invocation, request, &problem) &&
        set_env(option_values(invocation, "env"), request, &problem) &&
        set_secret(invocation, request, &problem))
        return add_host_hint(invocation, follow_request(invocation, request, SHOW_OUTPUT));
    json_object_put(request);
    return usage_error(&run_command, problem.text);
}

const struct command run_command = {
    .name = "run",
    .summary = "Run a command on hosts, once the operator approves",
    .operands = "-- PROGRAM [ARG...]",
    .operand_kind = ARGUMENT_PROGRAM,
    .most_operands = ANY_NUMBER,
    .description =
        "Sends one request to the console. The command runs as root unless --no-privilege is given, and no "
        "shell reads it. Ctrl-C cancels it.\n"
        "For one host, output passes through as it comes, and the exit status is the command's. For several, "
        "equal results are folded, failures first, and the status is 0 if all succeeded and otherwise 1. It is "
        "125 when nothing ran, 124 when the command was killed, 123 when its end is unknown, and 2 for wrong "
        "usage.",
    .options =
        (const struct command_option[]){
            {"host", 'H', ARGUMENT_HOSTS, "HOSTS", "Where to run; this machine by default", true},
            FLEET_OPTIONS,
            {"pipeline", 0, ARGUMENT_TEXT, "JSON", "In place of PROGRAM: commands joined by pipes", false},
            {"steps", 0, ARGUMENT_FILE, "FILE",
             "In place of PROGRAM: a JSON array of steps, from FILE, from - for input, or given here", false},
            {"cwd", 0, ARGUMENT_TEXT, "PATH", "Start in this directory; / by default", false},
            {"env", 0, ARGUMENT_TEXT, "NAME=VALUE", "Set LANG, LC_*, TZ, TERM, HOME or DEBIAN_FRONTEND",
             true},
            INPUT_OPTIONS,
            {"secret", 0, ARGUMENT_TEXT, "LABEL", "Have the operator type the command's input", false},
            {"secret-fd", 0, ARGUMENT_NONE, NULL, "Put that secret on /dev/fd/3 instead", false},
            {"forward-agent", 0, ARGUMENT_NONE, NULL, "Lend it the SSH agent; needs --no-privilege", false},
            LABEL_OPTIONS,
            {},
        },
    .examples =
        (const struct command_example[]){
            {"Look at a group, without sudo", "fleetgate run -H @web --no-privilege -- df -h /"},
            {"Restart one host first, then ten at a time",
             "fleetgate run -H @web --rollout first=1,batch=10 -- systemctl restart nginx"},
            {"Two steps behind one key",
             "fleetgate run -H db1 --steps '[{\"argv\":[\"sync\"]},{\"reboot\":{}}]'"},
            {},
        },
    .run = run,
};
