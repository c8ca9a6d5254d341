#include "core/cli/complete.h"

#include "core/base/text.h"
#include "core/cli/table.h"
#include "core/client/connection.h"
#include "core/client/reply.h"
#include "hostsdb/hostset.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONSOLE_MS 1000
/* Agents choose job ids, and a shell may put an offer on the operator's command line unquoted. */
#define HARMLESS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@:"

struct line {
    const struct command *command;
    const struct command_option *awaiting; /* the option whose value comes next */
    size_t operands;
    bool options_ended;
    const char *config, *socket;

    const char *word;   /* being typed */
    const char *part;   /* of the word, where offers start */
    const char *suffix; /* after each offer */
};

static void offer(const struct line *line, const char *prefix, const char *name, const char *meaning)
{
    char *text = xasprintf("%s%s", prefix, name);
    if (!text[strspn(text, HARMLESS)] && !strncmp(text, line->part, strlen(line->part))) {
        struct buf escaped = {};
        if (meaning)
            text_escape(&escaped, meaning, text_cut(meaning, strlen(meaning), 100));
        printf("%.*s%s%s\t%s\n", (int)(line->part - line->word), line->word, text, line->suffix,
               buf_text(&escaped));
        buf_free(&escaped);
    }
    free(text);
}

static void offer_hosts(struct line *line)
{
    struct problem ignored;
    struct hostsdb *db = hostsdb_load(line->config, &ignored);
    if (!db)
        return;
    if (strrchr(line->part, ','))
        line->part = strrchr(line->part, ',') + 1;
    line->part += line->part[0] == '!';

    struct strlist names = {};
    hostset_known(db, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        const struct host_entry *entry = hostsdb_find(db, names.items[i]);
        offer(line, "", names.items[i], entry ? entry->description : NULL);
    }
    size_t count = 0;
    const struct host_group *groups = hostsdb_groups(db, &count);
    for (size_t i = 0; i < count; i++)
        offer(line, "@", groups[i].name, NULL);
    if (names.count > 0 && !hostsdb_find_group(db, "all"))
        offer(line, "@", "all", NULL);
    strlist_free(&names);
    hostsdb_free(db);
}

static void offer_jobs(const struct line *line)
{
    struct problem ignored;
    struct connection *connection = connection_open(line->socket, &ignored);
    json_object *job,
        *reply = connection ? connection_ask(connection, new_request("status"), CONSOLE_MS, &ignored) : NULL;
    for (size_t i = 0; (job = field_item(reply, "jobs", i)); i++)
        offer(line, "", field_text(job, "id"), field_text(job, "summary"));
    json_object_put(reply);
    connection_close(connection);
}

static void offer_values(struct line *line, enum argument_kind kind, const char *placeholder)
{
    struct strlist choices = {};
    if (kind == ARGUMENT_FILE || kind == ARGUMENT_PROGRAM) {
        puts(kind == ARGUMENT_PROGRAM && line->operands == 0 ? "programs" : "files");
        return;
    }
    puts(line->suffix[0] ? "stems" : "words");
    if (kind == ARGUMENT_HOSTS)
        offer_hosts(line);
    if (kind == ARGUMENT_JOB)
        offer_jobs(line);
    for (const struct passwd *account; kind == ARGUMENT_USER && (account = getpwent());)
        offer(line, "", account->pw_name, NULL);
    if (kind == ARGUMENT_CHOICE)
        command_choices(placeholder, &choices);
    for (size_t i = 0; i < choices.count; i++)
        offer(line, "", choices.items[i], NULL);
    strlist_free(&choices);
}

static void offer_operands(struct line *line)
{
    const struct command *command = line->command;
    enum argument_kind kind = line->operands < command->most_operands ? command->operand_kind : ARGUMENT_NONE;
    if (line->operands + 1 == command->most_operands && strstr(command->operands, "HOSTS:PATH")) {
        kind = ARGUMENT_HOSTS;
        line->suffix = ":";
    }
    offer_values(line, kind, command->operands);
}

/* *value is what the word itself holds of the option's value, or NULL. */
static const struct command_option *option_in(const struct line *line, const char *word, const char **value)
{
    const struct command_option *option;
    size_t length = strcspn(word, "=");
    if (line->options_ended || word[0] != '-' || !word[1])
        return NULL;
    for (size_t i = 0; (option = command_option_at(line->command, i)); i++) {
        if (word[1] == option->letter) {
            *value = word[2] ? word + 2 : NULL;
            return option;
        }
        if (word[1] == '-' && length - 2 == strlen(option->name) &&
            !strncmp(word + 2, option->name, length - 2)) {
            *value = word[length] ? word + length + 1 : NULL;
            return option;
        }
    }
    return NULL;
}

static void read_word(struct line *line, const char *word)
{
    const char *value = word;
    const struct command_option *option = line->awaiting ? line->awaiting : option_in(line, word, &value);
    line->awaiting = option && option->kind != ARGUMENT_NONE && !value ? option : NULL;
    if (option) {
        line->config = strcmp(option->name, "config") == 0 ? value : line->config;
        line->socket = strcmp(option->name, "socket") == 0 ? value : line->socket;
    } else if (word[0] == '-' && !line->options_ended) {
        line->options_ended = strcmp(word, "--") == 0;
    } else {
        line->operands++;
        line->options_ended |= line->command->operand_kind == ARGUMENT_PROGRAM;
    }
}

int complete_line(int count, char **words)
{
    const char *word = words[count - 1], *value = NULL;
    int at = subcommand_index(count, words), last = count - 1;
    bool asks_for_help = at < last && !strcmp(words[at], "help");
    const struct command *named = at < last ? subcommand_named(words[at]) : NULL;
    struct line line = {
        .command = named ? named : &console_command, .word = word, .part = word, .suffix = ""};
    for (int i = 1; i < last; i++)
        if (!named || i != at)
            read_word(&line, words[i]);

    const struct command_option *option = line.awaiting ? line.awaiting : option_in(&line, word, &value);
    if (line.awaiting || value) {
        line.part = value ? value : word;
        offer_values(&line, option->kind, option->placeholder);
    } else if (word[0] == '-' && !line.options_ended) {
        puts("words");
        for (size_t i = 0; (option = command_option_at(line.command, i)); i++)
            offer(&line, "--", option->name, option->help);
    } else if (at + asks_for_help == last) {
        puts("words");
        for (const struct command *const *command = subcommands; *command; command++)
            offer(&line, "", (*command)->name, (*command)->summary);
    } else {
        offer_operands(&line);
    }
    return EXIT_SUCCESS;
}
