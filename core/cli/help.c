#include "core/cli/help.h"

#include "core/base/text.h"
#include "core/cli/table.h"

#include <string.h>

#define WIDTH 80
#define OPTION_COLUMN 28
#define SUBCOMMAND_COLUMN 18

static void add_paragraphs(struct buf *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        text_wrap(out, text, length, 0, WIDTH);
        text += length + (text[length] == '\n');
        buf_puts(out, *text ? "\n" : "");
    }
}

static void add_row(struct buf *out, const char *term, const char *meaning, int column)
{
    struct buf row = {};
    bool has_own_line = (int)strlen(term) + 4 > column;
    if (has_own_line)
        buf_printf(out, "  %s\n", term);
    buf_printf(&row, "  %-*s%s", column - 2, has_own_line ? "" : term, meaning);
    text_wrap(out, row.data, row.len, (size_t)column, WIDTH);
    buf_free(&row);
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
    add_paragraphs(out, command->description);

    if (!command->name) {
        buf_puts(out, "\nSubcommands:\n");
        for (const struct command *const *other = subcommands; *other; other++)
            add_row(out, (*other)->name, (*other)->summary, SUBCOMMAND_COLUMN);
    }

    buf_puts(out, "\nOptions:\n");
    const struct command_option *option;
    for (size_t i = 0; (option = command_option_at(command, i)); i++) {
        struct buf term = {};
        help_option(&term, option);
        add_row(out, term.data, option->help, OPTION_COLUMN);
        buf_free(&term);
    }

    buf_puts(out, "\nExamples:\n");
    for (const struct command_example *example = command->examples; example->line; example++)
        buf_printf(out, "  # %s\n  %s\n", example->meaning, example->line);
}
