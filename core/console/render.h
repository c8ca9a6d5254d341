/* From a prompt's subject to its rows (C1). Pure, and the content never depends on the terminal's width. */
#pragma once

#include "core/console/sheet.h"
#include "core/console/subject.h"

void render_subject(struct sheet *sheet, const struct subject *subject);
/* Appends the title, which is ASCII and all the console's own, and returns its style. */
enum style render_title(struct buf *out, const struct subject *subject);
void render_help(struct sheet *sheet);

/* The parts of render_subject. */
void render_asker(struct sheet *sheet, const struct asker *asker);
void render_request(struct sheet *sheet, const struct subject *subject);
void render_steps(struct sheet *sheet, const struct subject *subject);
/* A row for each line. A newline at the very end shows as \n. */
void render_text(struct sheet *sheet, const char *label, struct text text);
void render_diff(struct sheet *sheet, struct text old_text, struct text new_text);
/* For text with other scripts, which the row above shows as escapes: how it reads. */
void render_reading(struct sheet *sheet, const char *text, size_t length);
