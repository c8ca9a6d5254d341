/* What the fuzz targets share. A property that does not hold is a failed assert. */
#pragma once

#include "core/request/request.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Each target defines this. The input has no NUL after it, so that ASan sees a read past its end. */
void fuzz(struct text input);

/* 0 once the input is used up. */
unsigned char take_byte(struct text *input);
/* Without its newline. */
struct text take_line(struct text *input);
/* The same, as a new string. */
char *take_string(struct text *input);

/* These two use none of the product's tables. The first allows tabs, and takes NULL for empty. */
bool is_harmless(const char *text);
bool is_printable_ascii(const char *text, size_t length);

/* A refusal has words, in UTF-8. */
void check_refusal(const struct problem *problem);

/* NULL if it is refused. */
struct request *parse_request(struct text text);
/* Whether a gate would run the same for both. */
bool runs_the_same(const struct request *one, const struct request *other);
