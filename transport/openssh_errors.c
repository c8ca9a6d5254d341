#include "transport/openssh_errors.h"

#include "core/base/text.h"

#include <stdlib.h>
#include <string.h>

static bool is_from_greeting(const char *line)
{
    return memmem(line, strcspn(line, "\n"), GREETING_FUNCTION, strlen(GREETING_FUNCTION)) != NULL;
}

static bool is_debug_line(const char *line)
{
    return strncmp(line, "debug", strlen("debug")) == 0 && is_from_greeting(line);
}

/* What an ssh says about its dead proxy adds nothing to what the proxy said. */
static bool is_echo(const char *line)
{
    return strstr(line, "UNKNOWN port 65535") || strstr(line, "stdio forwarding failed") ||
           (is_from_greeting(line) && strstr(line, "Connection closed by remote host"));
}

static bool is_weak_crypto_warning(const char *line)
{
    return strncmp(line, "** ", strlen("** ")) == 0;
}

/* LogVerbose starts a line with "FILE:FUNCTION():LINE (pid=N): ". */
static const char *without_origin(const char *line)
{
    const char *origin = strstr(line, GREETING_FUNCTION "():");
    const char *end = origin ? strstr(origin, "): ") : NULL;
    return end ? end + strlen("): ") : line;
}

/* A bare "Connection closed" may follow a refused login, and repeating those gets an address banned. */
bool openssh_was_shed(const char *errors)
{
    while (is_debug_line(errors)) {
        errors = strchrnul(errors, '\n');
        errors += *errors == '\n';
    }
    return *errors == '\0' || is_from_greeting(errors);
}

void openssh_last_words(struct buf *out, const char *errors)
{
    const char *lines[3] = {};
    char *copy = xstrdup(errors);
    for (char *rest = copy; rest;) {
        const char *line = strsep(&rest, "\r\n");
        line += strspn(line, " ");
        if (!*line || is_debug_line(line) || is_echo(line) || is_weak_crypto_warning(line))
            continue;
        memmove(lines, lines + 1, sizeof(lines) - sizeof(*lines));
        lines[COUNT_OF(lines) - 1] = without_origin(line);
    }
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        if (!lines[i])
            continue;
        text_escape(out, lines[i], text_cut(lines[i], strlen(lines[i]), 200));
        buf_puts(out, i + 1 < COUNT_OF(lines) ? "; " : "");
    }
    if (!lines[COUNT_OF(lines) - 1])
        buf_puts(out, "it gave no reason");
    free(copy);
}

enum outcome openssh_explain(struct buf *out, const char *errors)
{
    const char *refusal = strstr(errors, "Host key verification failed");
    char *cause = xstrndup(errors, refusal ? (size_t)(refusal - errors) : strlen(errors));
    buf_puts(out, refusal ? "ssh refused a host key (" : "ssh or the proxy gave up (");
    openssh_last_words(out, cause);
    free(cause);
    if (refusal)
        buf_puts(out, "). The operator must check that key, and mend known_hosts only if it is right");
    else if (strstr(errors, "Permission denied ("))
        buf_puts(
            out,
            "). If the key has a passphrase, load it with ssh-add; else put it in authorized_keys there");
    else
        buf_puts(out, "). Check that the host and any jump hosts are up, and that plain ssh gets through");
    return refusal ? OUTCOME_HOST_KEY : OUTCOME_UNREACHABLE;
}
