#include "core/cli/complete.h"
#include "core/cli/help.h"
#include "core/cli/manual.h"
#include "core/cli/table.h"
#include "transport/guard.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* If one were closed, the next socket or file would take its number, and output would be written into it. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
            exit(EXIT_FAILURE);
}

static int refuse_subcommand(const char *typed)
{
    const char *meant = subcommand_like(typed);
    struct problem problem;
    problem_set(&problem, "unknown subcommand '%s'", typed);
    if (!strcmp(typed, "version"))
        meant = "--version";
    if (meant)
        problem_set(&problem, "%s; did you mean '%s'?", problem.text, meant);
    return usage_error(&console_command, problem.text);
}

static int show_help(const struct command *command)
{
    struct buf page = {};
    help_page(&page, command);
    fputs(page.data, stdout);
    buf_free(&page);
    return 0;
}

int main(int argc, char **argv)
{
    guard_take_over(argv);
    fill_standard_descriptors();

    /* For the shells' completion scripts and for the build; people have no use for these two. */
    if (argc > 3 && !strcmp(argv[1], "--complete"))
        return complete_line(argc - 2, argv + 2);
    if (argc == 2 && !strcmp(argv[1], "--manual"))
        return print_manual();

    const struct command *command = &console_command;
    int at = subcommand_index(argc, argv);
    if (at < argc && argv[at][0] != '-') {
        bool wants_help = !strcmp(argv[at], "help");
        const char *name = argv[at + wants_help];
        if (name && !(command = subcommand_named(name)))
            return refuse_subcommand(name);
        if (wants_help)
            return show_help(command);
        memmove(&argv[at], &argv[at + 1], (size_t)(argc-- - at) * sizeof(*argv));
    }

    struct problem problem;
    struct invocation *invocation = command_parse(command, argc, argv, &problem);
    if (!invocation)
        return usage_error(command, problem.text);
    int status = option_given(invocation, "help") ? show_help(command) : command->run(invocation);
    invocation_free(invocation);
    return status;
}
