#include "core/client/commands.h"
#include "core/client/connection.h"
#include "core/client/flags.h"
#include "core/client/follow.h"
#include "core/client/reply.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static int secret_run(const struct invocation *invocation)
{
    const char *label = option_text(invocation, "label");
    if (!label || !label[0])
        return usage_error(&secret_run_command, "--label is needed, to tell the operator what to type");
    char directory[PATH_MAX];
    if (!getcwd(directory, sizeof(directory))) {
        complain("cannot tell the current directory: %s", strerror(errno));
        return EXIT_NOTHING_RAN;
    }

    json_object *request = new_request("exec");
    js_set(request, "argv", js_strings(operands(invocation)->items, operands(invocation)->count));
    js_set_bool(request, "privileged", false);
    js_set_string(request, "cwd", directory);
    json_object *secret = js_set(request, "secret", js_object());
    js_set_string(secret, "label", label);
    js_set_bool(secret, "fd", option_given(invocation, "fd"));

    struct problem problem;
    if (flags_labels(invocation, request, &problem) && flags_input(invocation, request, &problem))
        return follow_request(invocation, request, SHOW_OUTPUT);
    json_object_put(request);
    return usage_error(&secret_run_command, problem.text);
}

const struct command secret_run_command = {
    .name = "secret-run",
    .summary = "Run a command here with a secret that the operator types",
    .operands = "--label TEXT -- PROGRAM [ARG...]",
    .operand_kind = ARGUMENT_PROGRAM,
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .description =
        "Runs the command on this machine, in this directory, as the operator and without privilege. "
        "The operator types the secret at the console, and the broker (see install-broker) keeps it "
        "from the account's other processes. With --fd, the command can have an input too. "
        "Output and exit status are as for run.",
    .options =
        (const struct command_option[]){
            {"label", 0, ARGUMENT_TEXT, "TEXT", "What the operator should type", false},
            {"fd", 0, ARGUMENT_NONE, NULL, "Put the secret on /dev/fd/3, not on standard input", false},
            INPUT_OPTIONS,
            LABEL_OPTIONS,
            {},
        },
    .examples =
        (const struct command_example[]){
            {"List a password database",
             "fleetgate secret-run --label 'Vault password' -- keepassxc-cli ls vault.kdbx"},
            {"For an option that takes a file",
             "fleetgate secret-run --label 'Backup key' --fd -- restic -p /dev/fd/3 check"},
            {},
        },
    .run = secret_run,
};
