#include "core/cli/manual.h"

#include "core/base/version.h"
#include "core/cli/help.h"
#include "core/cli/table.h"

#include <stdio.h>
#include <stdlib.h>

static const char closing[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B FLEETGATE_SOCKET\nThe router's socket, unless \\-\\-socket is given.\n"
    ".TP\n.BR XDG_CONFIG_HOME \", \" XDG_STATE_HOME\nStand in for \\(ti/.config and \\(ti/.local/state.\n"
    ".TP\n.B SSH_AUTH_SOCK\nThe SSH agent that the console logs in with.\n"
    ".SH FILES\n"
    ".TP\n.I \\(ti/.config/fleetgate/hosts.json\nHosts, groups and this machine's policy. Optional.\n"
    ".TP\n.I \\(ti/.local/state/fleetgate/\nThe audit log, agents' notes, and jobs that must outlive the console.\n"
    ".TP\n.I /run/user/UID/fleetgate/socket\n"
    "The default socket; /tmp/fleetgate\\-UID/socket where that folder is absent.\n"
    ".SH SEE ALSO\n"
    ".BR fleetgated (1),\n.BR hosts.json (5),\n.BR ssh_config (5),\n.BR fleetgate\\-broker (8),\n.BR sudo (8)\n";

/* After `macros`, as a line that roff leaves fit to be pasted into a shell. A newline starts a paragraph. */
static void put_text(const char *macros, const char *text)
{
    static const char *const escapes[128] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",  ['\n'] = "\n.PP\n\\&",
    };
    printf("%s\\&", macros);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < COUNT_OF(escapes) && escapes[*at])
            fputs(escapes[*at], stdout);
        else
            putchar(*at);
    }
    putchar('\n');
}

static void put_usage(const char *macros, const struct command *command)
{
    struct buf usage = {};
    help_usage(&usage, command);
    put_text(macros, usage.data);
    buf_free(&usage);
}

static void put_option(const struct command_option *option)
{
    struct buf term = {};
    help_option(&term, option);
    put_text(".TP\n.B ", term.data);
    put_text("", option->help);
    buf_free(&term);
}

static void put_examples(const struct command *command)
{
    for (const struct command_example *example = command->examples; example->line; example++) {
        put_text(".TP\n", example->meaning);
        put_text(".B ", example->line);
    }
}

int print_manual(void)
{
    puts(".TH FLEETGATE 1 \"\" \"fleetgate " FLEETGATE_VERSION "\"\n.nh\n.ad l");
    put_text(".SH NAME\nfleetgate \\- ", console_command.summary);
    put_usage(".SH SYNOPSIS\n", &console_command);
    for (const struct command *const *command = subcommands; *command; command++)
        put_usage(".br\n", *command);
    put_text(".SH DESCRIPTION\n", console_command.description);
    puts(".SH OPTIONS\nEvery subcommand takes the last two as well.");
    for (size_t i = 0; command_option_at(&console_command, i); i++)
        put_option(command_option_at(&console_command, i));
    puts(".SH EXAMPLES");
    put_examples(&console_command);

    puts(".SH SUBCOMMANDS");
    for (const struct command *const *command = subcommands; *command; command++) {
        put_usage(".SS ", *command);
        put_text("", (*command)->summary);
        put_text(".PP\n", (*command)->description);
        for (const struct command_option *option = (*command)->options; option && option->name; option++)
            put_option(option);
        put_examples(*command);
    }
    fputs(closing, stdout);
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
