/*
 * Text from clients and hosts, made fit for the screen (C1, C6). None of these ever writes "[y]", "[a]" or
 * "sudo password", which people and scripts take for the console's own cues.
 */
#pragma once

#include "core/base/text.h"

/* One argument or path, as text_quote writes it. */
void words_quote(struct buf *out, const char *word);
/* One line of input or of a file, in ASCII with bash's escapes. Spaces at its end are escaped too. */
void words_exact(struct buf *out, const char *text, size_t length);
/* Text that is only for reading. Other scripts stay as they are if `utf8`. */
void words_prose(struct buf *out, const char *text, size_t length, bool utf8);

bool words_are_ascii(const char *text, size_t length);
