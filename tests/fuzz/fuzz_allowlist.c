/*
 * The first line is a command, with tabs between its words; the rest is an allowlist. The line written for a
 * command admits it and nothing wider, whatever stands before it in the file.
 */
#include "core/base/text.h"
#include "hostsdb/allowlist.h"
#include "tests/fuzz/support.h"

static bool admits(const struct allowlist *list, const struct strlist *argv)
{
    return allowlist_matches(list, argv->items[0], argv);
}

static void check_nothing_wider(const struct allowlist *list, struct strlist *argv)
{
    for (size_t i = 0; i < argv->count; i++) {
        char *word = argv->items[i];
        bool may_be_placeholder = i > 0 && word[0] == '<' && word[strlen(word) - 1] == '>';
        argv->items[i] = xasprintf("-%s", word);
        assert(!admits(list, argv));
        replace_string(&argv->items[i], strcmp(word, "other") == 0 ? "another" : "other");
        assert(may_be_placeholder || !admits(list, argv));
        free(argv->items[i]);
        argv->items[i] = word;
    }
    strlist_add(argv, "more");
    assert(!admits(list, argv));
}

/* `before` is a valid file, or empty. */
static struct allowlist *with_line_for(struct text before, const struct strlist *argv)
{
    struct buf text = {};
    struct problem problem;
    buf_add(&text, before.data, before.len);
    buf_putc(&text, '\n');
    allowlist_format(&text, argv->items[0], argv);
    struct allowlist *list = allowlist_parse(text.data, text.len, &problem);
    assert(list && admits(list, argv));
    buf_free(&text);
    return list;
}

void fuzz(struct text input)
{
    char *command = take_string(&input);
    struct strlist argv = {};
    uint32_t hidden = 0;
    bool is_valid = command[0] == '/' && text_is_plain(command, strlen(command), &hidden);
    for (char *rest = command; rest;)
        strlist_add(&argv, strsep(&rest, "\t"));

    struct problem problem = {""};
    struct allowlist *list = allowlist_parse(input.data, input.len, &problem);
    if (!list)
        check_refusal(&problem);
    assert(!list || command[0] == '/' || !admits(list, &argv));
    if (list && is_valid) {
        allowlist_free(with_line_for(input, &argv));
        struct allowlist *alone = with_line_for((struct text){"", 0}, &argv);
        check_nothing_wider(alone, &argv);
        allowlist_free(alone);
    }
    allowlist_free(list);
    strlist_free(&argv);
    free(command);
}
