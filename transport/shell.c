#include "transport/shell.h"

/* Without backslashes, which shells, and ssh's own check of quotes, read differently. */
void shell_add_word(struct buf *line, const char *word)
{
    buf_puts(line, line->len > 0 ? " '" : "'");
    for (; *word; word++) {
        if (*word == '\'')
            buf_puts(line, "'\"'\"'");
        else
            buf_putc(line, *word);
    }
    buf_putc(line, '\'');
}

void shell_add_words(struct buf *line, const struct strlist *words)
{
    for (size_t i = 0; i < words->count; i++)
        shell_add_word(line, words->items[i]);
}
