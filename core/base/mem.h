/* Allocation. Running out of memory ends the process, which fails closed. */
#pragma once

#include <stddef.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define NEVER_NULL __attribute__((returns_nonnull))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* For what a library allocated: returns it, or ends the process if it is NULL. */
void *allocated(void *memory) NEVER_NULL;

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xreallocarray(void *memory, size_t count, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t length) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) NEVER_NULL;

/* Frees *slot and stores a copy of text there. Either may be NULL. */
void replace_string(char **slot, const char *text);
