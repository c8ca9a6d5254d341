#include "core/cli/help.h"

#include "core/cli/table.h"

#include <string.h>

#define WIDTH 80
#define OPTION_COLUMN 28
#define SUBCOMMAND_COLUMN 18

/* Goes on from `column`, where the line now ends, and starts each further line there. */
static void wrap(struct buf *out, const char *text, size_t column)
{
    size_t at = column;
    while (*text) {
        size_t word = strcspn(text, " \n");
        if (at > column && at + 1 + word > WIDTH) {
            buf_printf(out, "\n%*s", (int)column, "");
            at = column;
        }
        buf_printf(out, "%s%.*s", at > column ? " " : "", (int)word, text);
        at += word + (at > column);
        text += word;
        if (*text == '\n') {
            buf_putc(out, '\n');
            at = WIDTH;
        }
        text += strspn(text, " \n");
    }
    buf_putc(out, '\n');
}

static void add_row(struct buf *out, const char *term, const char *meaning, int column)
{
    if ((int)strlen(term) + 4 > column)
        buf_printf(out, "  %s\n%*s", term, column, "");
    else
        buf_printf(out, "  %-*s", column - 2, term);
    wrap(out, meaning, (size_t)column);
}

void help_usage(struct buf *out, const struct command *command)
{
    buf_puts(out, "fleetgate");
    if (command->name)
        buf_printf(out, " %s", command->name);
    buf_puts(out, " [OPTION...]");
    if (command->operands)
        buf_printf(out, " %s", command->operands);
}

void help_option(struct buf *out, const struct command_option *option)
{
    if (option->letter)
        buf_printf(out, "-%c, ", option->letter);
    buf_printf(out, "--%s", option->name);
    if (option->placeholder)
        buf_printf(out, " %s", option->placeholder);
}

void help_page(struct buf *out, const struct command *command)
{
    buf_puts(out, "Usage: ");
    help_usage(out, command);
    buf_puts(out, command->name ? "\n\n" : "\n       fleetgate SUBCOMMAND [--help] ...\n\n");
    wrap(out, command->description, 0);

    if (!command->name) {
        buf_puts(out, "\nSubcommands:\n");
        for (const struct command *const *other = subcommands; *other; other++)
            add_row(out, (*other)->name, (*other)->summary, SUBCOMMAND_COLUMN);
    }

    buf_puts(out, "\nOptions:\n");
    const struct command_option *option;
    for (size_t i = 0; (option = command_option_at(command, i)); i++) {
        struct buf term = {0};
        help_option(&term, option);
        add_row(out, term.data, option->help, OPTION_COLUMN);
        buf_free(&term);
    }

    buf_puts(out, "\nExamples:\n");
    for (const struct command_example *example = command->examples; example->line; example++)
        buf_printf(out, "  # %s\n  %s\n", example->meaning, example->line);
}
