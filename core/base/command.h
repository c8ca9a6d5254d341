/* A subcommand, declared as data. Parsing, --help, the man page and the completions all read this. */
#pragma once

#include "core/base/problem.h"
#include "core/base/strlist.h"

#include <stdint.h>

#define EXIT_USAGE 2
#define ANY_NUMBER SIZE_MAX

/* What an argument is, which tells a shell how to complete it. */
enum argument_kind {
    ARGUMENT_NONE, /* a switch, or no operands */
    ARGUMENT_TEXT,
    ARGUMENT_HOSTS, /* refused if empty: that never means this machine */
    ARGUMENT_FILE,
    ARGUMENT_USER,
    ARGUMENT_JOB,
    ARGUMENT_CHOICE,  /* one of the words in the placeholder or in `operands`, as in "yes|no" or "[verify]" */
    ARGUMENT_PROGRAM, /* operands only: a program and its arguments, where options end */
};

struct command_option {
    const char *name; /* without its dashes */
    char letter;      /* 0: none */
    enum argument_kind kind;
    const char *placeholder; /* such as "FILE"; NULL for a switch */
    const char *help;
    bool repeats; /* otherwise a second value is wrong usage */
};

struct command_example {
    const char *meaning;
    const char *line;
};

struct invocation;

struct command {
    const char *name; /* NULL for fleetgate without a subcommand */
    const char *summary;
    const char *operands; /* as the usage line shows them, such as "[HOSTS]" */
    enum argument_kind operand_kind;
    size_t least_operands;
    size_t most_operands;
    const char *description;                /* unwrapped; "\n" separates paragraphs */
    const struct command_option *options;   /* ends with {}; may be NULL. --socket and --help are implied */
    const struct command_example *examples; /* ends with {} */
    int (*run)(const struct invocation *invocation); /* returns the exit status */
};

/* The command's own options, then the implied ones. NULL past the last. */
const struct command_option *command_option_at(const struct command *command, size_t index);
/* Adds the words of an ARGUMENT_CHOICE's placeholder. */
void command_choices(const char *placeholder, struct strlist *choices);

/* argv[0] is skipped. Returns NULL with a problem for wrong usage. */
struct invocation *command_parse(const struct command *command, int argc, char **argv,
                                 struct problem *problem);
void invocation_free(struct invocation *invocation);

/* Asking for an option that the command does not declare aborts. */
bool option_given(const struct invocation *invocation, const char *name);
/* NULL if it was not given. */
const char *option_text(const struct invocation *invocation, const char *name);
const struct strlist *option_values(const struct invocation *invocation, const char *name) NEVER_NULL;
/* Leaves *number alone if the option was not given. */
bool option_number(const struct invocation *invocation, const char *name, uint64_t least, uint64_t most,
                   uint64_t *number, struct problem *problem);

const struct strlist *operands(const struct invocation *invocation) NEVER_NULL;
/* NULL past the last. */
const char *operand(const struct invocation *invocation, size_t index);

/* Prints "fleetgate: MESSAGE" on standard error, escaped. */
void complain(const char *format, ...) PRINTF_LIKE(1, 2);
/* The same, with a pointer to the command's --help. Returns EXIT_USAGE. */
int usage_error(const struct command *command, const char *message);
