/* What may be typed next, from the table of subcommands, for the scripts in packaging/completions. */
#pragma once

/*
 * `words` is the command line up to the cursor, unquoted; the last is being typed, and may be empty. Prints
 * "files", "programs", "words" or "stems" (words that take no space after them), and then a line for each
 * word: its whole text, a tab and its meaning.
 */
int complete_line(int count, char **words);
