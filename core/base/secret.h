/* A typed password or secret, in memory that is locked, left out of dumps and forks, and wiped when freed. */
#pragma once

#include <stddef.h>

#define SECRET_LIMIT 4000

struct secret {
    size_t len;
    char data[SECRET_LIMIT + 1]; /* followed by a NUL */
};

/* NULL if the memory cannot be locked. */
struct secret *secret_new(void);
/* False, with nothing added, past the limit. */
bool secret_add(struct secret *secret, const void *data, size_t length);
/* Accepts NULL. */
void secret_free(struct secret *secret);
