#include "core/base/mem.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *allocated(void *memory)
{
    if (!memory) {
        fputs("fleetgate: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return allocated(calloc(MAX(count, 1), size));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return allocated(reallocarray(memory, MAX(count, 1), size));
}

char *xstrdup(const char *text)
{
    return allocated(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return allocated(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(length < 0 ? NULL : text);
}

void replace_string(char **slot, const char *text)
{
    char *copy = text ? xstrdup(text) : NULL;
    free(*slot);
    *slot = copy;
}
