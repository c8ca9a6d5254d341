#include "core/request/advice.h"

#include <string.h>

struct interpreter {
    const char *names;       /* between spaces, without a version number */
    const char *code_flags;  /* short options that bring code */
    const char *value_flags; /* short options whose value may be the next argument */
    bool code_is_operand;    /* its first operand is code, unless -f names a file */
};

static const struct interpreter interpreters[] = {
    {" sh bash dash ash zsh ksh mksh rbash csh tcsh fish yash ", "c", "oO", false},
    {" su runuser script sg ", "c", "sugGw", false},
    {" python pypy ", "c", "WX", false},
    {" perl ", "eE", "I", false},
    {" ruby lua luajit Rscript ", "e", "Irl", false},
    {" node nodejs bun ", "ep", "r", false},
    {" php ", "rRBE", "dc", false},
    {" tclsh expect pwsh ", "c", "", false},
    {" awk gawk mawk nawk ", "e", "Fv", true},
};

static const char wrappers[] = " env sudo doas pkexec nice ionice nohup setsid timeout stdbuf chroot nsenter "
                               "unshare flock xargs time taskset chrt busybox systemd-run runuser setpriv "
                               "strace find watch docker podman kubectl ";

static bool is_named_in(const char *names, const char *path)
{
    const char *name = basename(path);
    size_t length = strlen(name);
    while (length > 0 && strchr("0123456789.", name[length - 1]))
        length--;
    for (const char *at = names; length > 0 && (at = strchr(at, ' ')); at++)
        if (strncmp(at + 1, name, length) == 0 && at[length + 1] == ' ')
            return !memchr(name, ' ', length);
    return false;
}

static bool is_code_option(const char *word, const struct interpreter *interpreter)
{
    static const char *const long_options[] = {"--command", "--eval", "--print", "--source", "-Command"};
    for (size_t i = 0; i < COUNT_OF(long_options); i++)
        if (strncmp(word, long_options[i], strlen(long_options[i])) == 0)
            return true;
    return word[1] != '-' && strpbrk(word, interpreter->code_flags);
}

/* `words` follow the interpreter's name, up to NULL. */
static bool is_given_code(const struct interpreter *interpreter, char *const *words, bool has_input)
{
    static const char *const input_names[] = {"-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0", NULL};
    bool takes_operands_first = is_named_in(interpreter->names, "su");
    for (; *words; words++) {
        const char *word = *words;
        if (word[0] != '-' && word[0] != '+' && !takes_operands_first)
            return interpreter->code_is_operand || (has_input && is_one_of(word, input_names));
        if (word[0] != '-' || word[1] == '\0')
            continue;
        if (is_code_option(word, interpreter) || (has_input && strcmp(word, "-s") == 0))
            return true;
        if (strcmp(word, "-m") == 0 && is_named_in(interpreter->names, "python"))
            return false;
        if (interpreter->code_is_operand && word[1] == 'f')
            return false;
        if (word[1] != '-' && strchr(interpreter->value_flags, word[strlen(word) - 1]) && words[1])
            words++;
    }
    return has_input;
}

static const char *inline_interpreter(const struct strlist *argv, bool has_input)
{
    /* Wrappers have too many options to parse, so any of their first words may be the real program. */
    size_t candidates = is_named_in(wrappers, argv->items[0]) ? MIN(argv->count, 64) : 1;
    for (size_t at = 0; at < candidates; at++) {
        const char *word = argv->items[at];
        for (size_t i = 0; i < COUNT_OF(interpreters); i++)
            if (is_named_in(interpreters[i].names, word) &&
                is_given_code(&interpreters[i], argv->items + at + 1, has_input))
                return basename(word);
        bool splits = strncmp(word, "-S", 2) == 0 || strncmp(word, "--split-string", 14) == 0;
        if (splits && is_named_in(" env ", argv->items[0]))
            return "env -S";
    }
    return NULL;
}

const char *step_inline_interpreter(const struct step *step)
{
    const char *found = NULL;
    for (size_t i = 0; !found && i < step_command_count(step); i++) {
        bool has_input = i < step->stage_count && (i > 0 || step->input.len > 0);
        found = inline_interpreter(step_command(step, i), has_input);
    }
    return found;
}

static bool looks_meant_for_shell(const char *word, bool reads_patterns)
{
    static const char *const operators[] = {"|", "||", "&&",   "&",           ">",          ">>",
                                            "<", "2>", "2>&1", "2>/dev/null", ">/dev/null", NULL};
    if (is_one_of(word, operators) || strncmp(word, "~/", 2) == 0)
        return true;
    if (word[0] == '$' && (word[1] == '(' || word[1] == '{' || (word[1] >= 'A' && word[1] <= 'Z')))
        return true;
    if (reads_patterns)
        return word[0] == '/' && strstr(word, "/*");
    return strcmp(word, ";") == 0 || (word[0] != '-' && strchr(word, '*') && !strchr(word, ' '));
}

const char *step_literal_shell_word(const struct step *step)
{
    static const char pattern_readers[] =
        " find grep egrep rg sed jq systemctl journalctl dpkg dpkg-query apt ";
    for (size_t i = 0; i < step_command_count(step); i++) {
        const struct strlist *argv = step_command(step, i);
        if (inline_interpreter(argv, false))
            continue;
        bool reads_patterns = is_named_in(pattern_readers, argv->items[0]);
        for (size_t at = 1; at < argv->count; at++)
            if (looks_meant_for_shell(argv->items[at], reads_patterns))
                return argv->items[at];
    }
    return NULL;
}

bool step_holds_marker(const struct step *step)
{
    struct text text = step->kind == STEP_EDIT ? step->file.new_text : step->file.content;
    return text.data && memmem(text.data, text.len, SECRET_MARKER, strlen(SECRET_MARKER));
}
