/* fleetgate install-broker and secret-allow: show a change, and after the key make it here as root. */
#include "core/admin/broker_setup.h"
#include "core/admin/commands.h"
#include "core/admin/confirm.h"
#include "core/base/files.h"
#include "core/base/system_path.h"
#include "core/base/text.h"
#include "hostsdb/allowlist.h"
#include "hostsdb/root_owned.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* sudo asks for its password on the terminal, so the input is the command's alone. */
static bool run_with_input(char *const *argv, const struct buf *input, struct problem *problem)
{
    int fd = sealed_input(input->data, input->len);
    if (fd < 0)
        return fail(problem, "cannot prepare the input of %s: %s", argv[0], strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid = 0;
    int error = posix_spawn(&pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(fd);
    if (error != 0)
        return fail(problem, "cannot run %s: %s", argv[0], strerror(error));
    int status = 0;
    return (waitpid(pid, &status, 0) == pid && status == 0) ||
           fail(problem, "the change failed, for the reason above");
}

/* Leaves `argv` empty for root, who needs no sudo. */
static bool begin_as_root(struct strlist *argv, struct problem *problem)
{
    if (geteuid() == 0)
        return true;
    char *sudo = program_find("sudo");
    if (!sudo)
        return fail(problem, "sudo is not installed; install it first");
    strlist_adopt(argv, sudo);
    return true;
}

static int conclude(bool done, const char *success, const struct problem *problem)
{
    if (done)
        puts(success);
    else
        complain("%s", problem->text);
    return done ? 0 : 1;
}

static int install_broker(const struct invocation *)
{
    struct problem problem;
    struct buf program = {};
    struct buf plan = {};
    struct strlist argv = {};
    bool done = broker_setup_read_program(&program, &problem) && begin_as_root(&argv, &problem);
    if (done) {
        buf_puts(&plan, "fleetgate install-broker: the plan, as root through sudo\n\n");
        broker_setup_describe(&plan);
        broker_setup_command(&argv, &program);
        done = confirm(plan.data, &problem) && run_with_input(argv.items, &program, &problem);
    }
    strlist_free(&argv);
    buf_free(&plan);
    buf_free(&program);
    return conclude(done, "The broker is set up. Next: fleetgate secret-allow PROGRAM ARG...", &problem);
}

static char *find_real_program(const char *name, struct problem *problem)
{
    char *path = strchr(name, '/') ? realpath(name, NULL) : program_find(name);
    char *real = path && program_check(path) == 0 ? root_owned_path(path, problem) : NULL;
    if (!path || program_check(path) != 0)
        problem_set(problem, "there is no program %.200s; give a name in " SYSTEM_PATH ", or a path", name);
    else if (!real)
        problem_set(problem, "only a program that root alone can change may be allowed, and %s",
                    problem->text);
    free(path);
    return real;
}

static bool add_entry(const char *program, const struct strlist *words, struct problem *problem)
{
    struct buf line = {};
    struct strlist argv = {};
    uint32_t hidden = 0;
    allowlist_format(&line, program, words);
    char *plan =
        xasprintf("fleetgate secret-allow: add this line to " ALLOWLIST_PATH ", as root through sudo\n\n"
                  "  %s\n\n"
                  "That command then takes a secret without a warning. The agent chooses each <name>.\n",
                  line.data);
    bool done = (text_is_plain(line.data, line.len, &hidden) ||
                 fail(problem, "an argument holds the hidden or invalid character U+%04X, as no request may",
                      (unsigned)hidden)) &&
                begin_as_root(&argv, problem) && confirm(plan, problem);
    buf_putc(&line, '\n');
    broker_setup_allow_command(&argv);
    done = done && run_with_input(argv.items, &line, problem);
    free(plan);
    strlist_free(&argv);
    buf_free(&line);
    return done;
}

static int secret_allow(const struct invocation *invocation)
{
    struct problem problem;
    const struct strlist *words = operands(invocation);
    char *program = find_real_program(words->items[0], &problem);
    struct allowlist *list = program ? allowlist_load(&problem) : NULL;
    bool covered = list && allowlist_matches(list, program, words);
    bool done = covered || (list && add_entry(program, words, &problem));
    allowlist_free(list);
    free(program);
    return conclude(done, covered ? "The allowlist already covers that." : "Added to " ALLOWLIST_PATH ".",
                    &problem);
}

const struct command install_broker_command = {
    .name = "install-broker",
    .summary = "Set up the broker, which secret-run needs",
    .description =
        "Shows what it will change on this machine, and waits for y on the terminal. Through sudo it then "
        "installs fleetgate-broker, its one sudoers rule, and an allowlist of commented examples. It may be "
        "repeated, and keeps an allowlist that exists. For other hosts, use deploy --broker.",
    .examples =
        (const struct command_example[]){
            {"Set up this machine", "fleetgate install-broker"},
            {},
        },
    .run = install_broker,
};

const struct command secret_allow_command = {
    .name = "secret-allow",
    .summary = "Let a command take a secret without a warning",
    .operands = "PROGRAM [ARG...]",
    .operand_kind = ARGUMENT_PROGRAM,
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .description =
        "Adds the program's real path and all its arguments to " ALLOWLIST_PATH " on this machine, through "
        "sudo and after y on the terminal. An argument such as <name> stands for any one argument that is not "
        "empty and does not start with a dash. The command still prompts each time.",
    .examples =
        (const struct command_example[]){
            {"Allow listing any password database", "fleetgate secret-allow keepassxc-cli ls '<database>'"},
            {},
        },
    .run = secret_allow,
};
