/* Words for a command line that any shell may read. text_quote is for people, and for bash. */
#pragma once

#include "core/base/buf.h"
#include "core/base/strlist.h"

/* Each word is quoted, and follows a space unless it starts the line. */
void shell_add_word(struct buf *line, const char *word);
void shell_add_words(struct buf *line, const struct strlist *words);
