#include "hostsdb/allowlist.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "hostsdb/root_owned.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct entry {
    char **words; /* the program, then the arguments, where NULL is a placeholder */
    size_t count;
};

struct allowlist {
    struct entry *entries;
    size_t count;
};

static bool is_placeholder(const char *word, size_t length)
{
    return length > 2 && word[0] == '<' && word[length - 1] == '>' &&
           strspn(word + 1, LETTERS_AND_DIGITS "_-.") == length - 2;
}

/* Reads one word, quoted as for a shell, and moves *line past it. */
static bool read_literal(const char **line, struct buf *word, struct problem *problem)
{
    const char *at = *line;
    for (; *at && !strchr(BLANKS, *at); at++) {
        if (*at == '\'' || *at == '"') {
            const char *end = strchr(at + 1, *at);
            if (!end)
                return fail(problem, "a quote is not closed");
            buf_add(word, at + 1, (size_t)(end - at - 1));
            at = end;
        } else if (*at == '<' || *at == '>') {
            return fail(problem, "<name> stands for a whole argument; put a literal < or > in quotes");
        } else if (*at == '\\' && at[1] == '\0') {
            return fail(problem, "it ends with a backslash");
        } else {
            at += *at == '\\';
            buf_putc(word, *at);
        }
    }
    *line = at;
    return true;
}

/* Doubles the array whenever its count reaches a power of two. */
static void *with_room(void *items, size_t count, size_t size)
{
    return (count & (count - 1)) == 0 ? xreallocarray(items, MAX(2 * count, 1), size) : items;
}

static bool read_entry(const char *line, struct entry *entry, struct problem *problem)
{
    while (*(line += strspn(line, BLANKS)) && *line != '#') {
        entry->words = with_room(entry->words, entry->count, sizeof(*entry->words));
        size_t length = strcspn(line, BLANKS);
        if (is_placeholder(line, length)) {
            entry->words[entry->count++] = NULL;
            line += length;
            continue;
        }
        struct buf word = {};
        bool whole = read_literal(&line, &word, problem);
        entry->words[entry->count++] = buf_take(&word);
        if (!whole)
            return false;
    }
    if (entry->count == 0 || !entry->words[0] || entry->words[0][0] != '/')
        return fail(problem, "it must start with a program's absolute path");
    return true;
}

static bool read_line(struct allowlist *list, const char *text, size_t length, struct problem *problem)
{
    uint32_t hidden = 0;
    if (length > 0 && text[length - 1] == '\r')
        length--;
    if (!text_is_plain(text, length, &hidden))
        return fail(problem, "it holds the hidden or invalid character U+%04X", (unsigned)hidden);
    char *line = xstrndup(text, length);
    char first = line[strspn(line, BLANKS)];
    bool valid = true;
    if (first != '\0' && first != '#') {
        list->entries = with_room(list->entries, list->count, sizeof(*list->entries));
        list->entries[list->count] = (struct entry){};
        valid = read_entry(line, &list->entries[list->count++], problem);
    }
    free(line);
    return valid;
}

struct allowlist *allowlist_parse(const char *text, size_t length, struct problem *problem)
{
    struct allowlist *list = xcalloc(1, sizeof(*list));
    size_t at = text_bom_length(text, length);
    for (size_t number = 1; at < length; number++) {
        const char *end = memchr(text + at, '\n', length - at);
        size_t line_length = end ? (size_t)(end - text) - at : length - at;
        if (!read_line(list, text + at, line_length, problem)) {
            problem_set(problem, "line %zu: %s", number, problem->text);
            allowlist_free(list);
            return NULL;
        }
        at += line_length + 1;
    }
    return list;
}

/* So that a line written by hand may say /bin/cat where /bin is a link. */
static void resolve_programs(struct allowlist *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct problem ignored;
        char *real = root_owned_path(list->entries[i].words[0], &ignored);
        if (real)
            replace_string(&list->entries[i].words[0], real);
        free(real);
    }
}

struct allowlist *allowlist_load(struct problem *problem)
{
    char *path = root_owned_path(ALLOWLIST_PATH, problem);
    if (!path && errno == ENOENT)
        return allowlist_parse("", 0, problem);
    if (!path) {
        problem_set(problem, "the allowlist cannot be trusted: %s", problem->text);
        return NULL;
    }
    struct buf text = {};
    struct allowlist *list = NULL;
    if (read_file(path, ALLOWLIST_LIMIT, &text))
        list = allowlist_parse(text.data, text.len, problem);
    else
        problem_set(problem, "%s; it must be readable by all, and at most 1 MiB", strerror(errno));
    if (list)
        resolve_programs(list);
    else
        problem_set(problem, "cannot use the allowlist " ALLOWLIST_PATH ": %s. Mend it as root",
                    problem->text);
    buf_free(&text);
    free(path);
    return list;
}

void allowlist_free(struct allowlist *list)
{
    if (!list)
        return;
    for (size_t i = 0; i < list->count; i++) {
        for (size_t word = 0; word < list->entries[i].count; word++)
            free(list->entries[i].words[word]);
        free(list->entries[i].words);
    }
    free(list->entries);
    free(list);
}

static bool entry_matches(const struct entry *entry, const char *program, const struct strlist *argv)
{
    if (entry->count != argv->count || strcmp(entry->words[0], program) != 0)
        return false;
    for (size_t i = 1; i < argv->count; i++) {
        const char *argument = argv->items[i];
        bool fits = entry->words[i] ? strcmp(entry->words[i], argument) == 0
                                    : argument[0] != '\0' && argument[0] != '-';
        if (!fits)
            return false;
    }
    return true;
}

bool allowlist_matches(const struct allowlist *list, const char *program, const struct strlist *argv)
{
    for (size_t i = 0; i < list->count; i++)
        if (entry_matches(&list->entries[i], program, argv))
            return true;
    return false;
}

static void format_literal(struct buf *out, const char *word)
{
    if (word[0] && !word[strspn(word, LETTERS_AND_DIGITS "_-+=:,./@%")]) {
        buf_puts(out, word);
        return;
    }
    buf_putc(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_puts(out, "'\\'");
        buf_putc(out, *word);
    }
    buf_putc(out, '\'');
}

void allowlist_format(struct buf *out, const char *program, const struct strlist *argv)
{
    format_literal(out, program);
    for (size_t i = 1; i < argv->count; i++) {
        buf_putc(out, ' ');
        if (is_placeholder(argv->items[i], strlen(argv->items[i])))
            buf_puts(out, argv->items[i]);
        else
            format_literal(out, argv->items[i]);
    }
}
