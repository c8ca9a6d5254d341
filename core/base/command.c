#include "core/base/command.h"

#include "core/base/guess.h"
#include "core/base/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_LONG_CODE 256 /* past every letter */

struct invocation {
    const struct command *command;
    struct strlist *values; /* one list for each option */
    size_t option_count;
    struct strlist operands;
};

static const struct command_option implied_options[] = {
    {"socket", 0, ARGUMENT_FILE, "PATH", "The router's socket; also taken from FLEETGATE_SOCKET", false},
    {"help", 'h', ARGUMENT_NONE, NULL, "Show this help", false},
};

const struct command_option *command_option_at(const struct command *command, size_t index)
{
    size_t own = 0;
    while (command->options && command->options[own].name)
        own++;
    if (index < own)
        return &command->options[index];
    return index - own < COUNT_OF(implied_options) ? &implied_options[index - own] : NULL;
}

void command_choices(const char *placeholder, struct strlist *choices)
{
    const char *separators = "[|]";
    for (const char *word = placeholder; *(word += strspn(word, separators));) {
        size_t length = strcspn(word, separators);
        strlist_adopt(choices, xstrndup(word, length));
        word += length;
    }
}

static bool check_value(enum argument_kind kind, const char *placeholder, const char *value,
                        struct problem *problem)
{
    if (kind == ARGUMENT_HOSTS && !*value)
        return fail(problem, "HOSTS is empty: name a host, a range or a group");
    if (kind != ARGUMENT_CHOICE)
        return true;
    struct strlist choices = {};
    command_choices(placeholder, &choices);
    bool known = is_one_of(value, (const char *const *)choices.items);
    strlist_free(&choices);
    return known || fail(problem, "expected %s, not '%s'", placeholder, value);
}

static bool refuse_option(const struct invocation *invocation, const char *word, struct problem *problem)
{
    char *typed = xstrndup(word + 2, strcspn(word + 2, "="));
    struct guess guess = {.typed = typed};
    for (size_t i = 0; i < invocation->option_count; i++)
        guess_consider(&guess, command_option_at(invocation->command, i)->name);
    problem_set(problem, "unknown option --%s", typed);
    free(typed);
    return guess.best && fail(problem, "%s; did you mean --%s?", problem->text, guess.best);
}

static bool take_option(struct invocation *invocation, int code, const char *word, struct problem *problem)
{
    if (code == ':')
        return fail(problem, "%s needs a value", word);
    if (code == '?' && optopt >= FIRST_LONG_CODE)
        return fail(problem, "%.*s takes no value", (int)strcspn(word, "="), word);
    if (code == '?' && optopt)
        return fail(problem, "unknown option -%c", optopt);
    if (code == '?')
        return refuse_option(invocation, word, problem);

    size_t index = code >= FIRST_LONG_CODE ? (size_t)code - FIRST_LONG_CODE : 0;
    while (code < FIRST_LONG_CODE && command_option_at(invocation->command, index)->letter != code)
        index++;
    const struct command_option *option = command_option_at(invocation->command, index);
    if (optarg && invocation->values[index].count && !option->repeats)
        return fail(problem, "--%s is given twice", option->name);
    if (optarg && !check_value(option->kind, option->placeholder, optarg, problem))
        return fail(problem, "--%s: %s", option->name, problem->text);
    strlist_add(&invocation->values[index], optarg ? optarg : "");
    return true;
}

static bool take_options(struct invocation *invocation, int argc, char **argv, struct problem *problem)
{
    struct option *table = xcalloc(invocation->option_count + 1, sizeof(*table));
    struct buf letters = {};
    buf_puts(&letters, invocation->command->operand_kind == ARGUMENT_PROGRAM ? "+:" : ":");
    for (size_t i = 0; i < invocation->option_count; i++) {
        const struct command_option *option = command_option_at(invocation->command, i);
        bool valued = option->kind != ARGUMENT_NONE;
        table[i] = (struct option){option->name, valued ? required_argument : no_argument, NULL,
                                   FIRST_LONG_CODE + (int)i};
        if (option->letter)
            buf_printf(&letters, "%c%s", option->letter, valued ? ":" : "");
    }

    bool good = true;
    optind = 0;
    for (int code; good && (code = getopt_long(argc, argv, letters.data, table, NULL)) != -1;)
        good = take_option(invocation, code, argv[optind - 1], problem);
    buf_free(&letters);
    free(table);
    return good;
}

static bool take_operands(struct invocation *invocation, char **words, size_t count, struct problem *problem)
{
    const struct command *command = invocation->command;
    if (count < command->least_operands)
        return fail(problem, "expected %s", command->operands);
    if (count > 0 && !command->name)
        return fail(problem, "unexpected argument '%s'; a subcommand comes before its options", words[0]);
    if (count > command->most_operands)
        return fail(problem, "unexpected argument '%s'", words[command->most_operands]);
    for (size_t i = 0; i < count; i++) {
        if (!check_value(command->operand_kind, command->operands, words[i], problem))
            return false;
        strlist_add(&invocation->operands, words[i]);
    }
    return true;
}

struct invocation *command_parse(const struct command *command, int argc, char **argv,
                                 struct problem *problem)
{
    struct invocation *invocation = xcalloc(1, sizeof(*invocation));
    invocation->command = command;
    while (command_option_at(command, invocation->option_count))
        invocation->option_count++;
    invocation->values = xcalloc(invocation->option_count, sizeof(*invocation->values));

    if (take_options(invocation, argc, argv, problem) &&
        (option_given(invocation, "help") ||
         take_operands(invocation, argv + optind, (size_t)(argc - optind), problem)))
        return invocation;
    invocation_free(invocation);
    return NULL;
}

void invocation_free(struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->option_count; i++)
        strlist_free(&invocation->values[i]);
    free(invocation->values);
    strlist_free(&invocation->operands);
    free(invocation);
}

const struct strlist *option_values(const struct invocation *invocation, const char *name)
{
    for (size_t i = 0; i < invocation->option_count; i++)
        if (!strcmp(command_option_at(invocation->command, i)->name, name))
            return &invocation->values[i];
    abort();
}

bool option_given(const struct invocation *invocation, const char *name)
{
    return option_values(invocation, name)->count > 0;
}

const char *option_text(const struct invocation *invocation, const char *name)
{
    const struct strlist *values = option_values(invocation, name);
    return values->count ? values->items[0] : NULL;
}

bool option_number(const struct invocation *invocation, const char *name, uint64_t least, uint64_t most,
                   uint64_t *number, struct problem *problem)
{
    const char *text = option_text(invocation, name);
    if (!text || (text_to_number(text, most, number) && *number >= least))
        return true;
    return fail(problem, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name, least,
                most, text);
}

const struct strlist *operands(const struct invocation *invocation)
{
    return &invocation->operands;
}

const char *operand(const struct invocation *invocation, size_t index)
{
    return index < invocation->operands.count ? invocation->operands.items[index] : NULL;
}

void complain(const char *format, ...)
{
    struct buf message = {}, escaped = {};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&message, format, arguments);
    va_end(arguments);
    text_escape(&escaped, message.data, message.len);
    fprintf(stderr, "fleetgate: %s\n", buf_text(&escaped));
    buf_free(&message);
    buf_free(&escaped);
}

int usage_error(const struct command *command, const char *message)
{
    complain("%s", message);
    fprintf(stderr, "See 'fleetgate %s%s--help'.\n", command->name ? command->name : "",
            command->name ? " " : "");
    return EXIT_USAGE;
}
