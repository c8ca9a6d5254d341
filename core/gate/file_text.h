/* The new text of a write or an edit, as borrowed pieces of the request, the old file and the secret. */
#pragma once

#include "core/base/secret.h"
#include "core/request/step.h"

struct new_text {
    struct text *pieces;
    size_t count;
    size_t cap;
    uint64_t size;
};

/* With a secret, that stands for each SECRET_MARKER. */
void new_text_add(struct new_text *text, struct text piece, const struct secret *secret);
/* Fails unless the edit's `old` occurs exactly once in `file`. */
bool new_text_edit(struct new_text *text, struct text file, const struct file_step *edit,
                   const struct secret *secret, struct problem *problem);
bool new_text_equals(const struct new_text *text, struct text other);
void new_text_free(struct new_text *text);
