#include "hostsdb/hostname.h"

#include "core/base/text.h"

#include <arpa/inet.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

bool is_name_word(const char *text)
{
    return text[0] != '\0' && text[0] != '-' && text[strspn(text, NAME_CHARACTERS)] == '\0';
}

static bool copy_part(char *to, size_t size, const char *from, size_t length)
{
    if (length >= size)
        return false;
    memcpy(to, from, length);
    to[length] = '\0';
    return true;
}

static bool is_ipv6(const char *text)
{
    struct in6_addr address;
    return inet_pton(AF_INET6, text, &address) == 1;
}

/* Returns what is wrong, or NULL. */
static const char *parse_host_and_port(const char *text, struct host_name *name)
{
    bool bracketed = text[0] == '[';
    bool ipv6 = bracketed || strchr(text, ':') != strrchr(text, ':');
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ipv6 ? "" : ":");
    if (bracketed && host[length] != ']')
        return "its bracket is not closed";
    if (!copy_part(name->host, sizeof(name->host), host, length))
        return "it is longer than 255 characters";
    if (ipv6 && !is_ipv6(name->host))
        return "brackets or several colons mean an IPv6 address, and this is none";
    if (!ipv6 && (!is_name_word(name->host) || name->host[0] == '.' || strstr(name->host, "..")))
        return "write [user@]host[:port] in letters, digits and ._-, not starting with - or a dot";

    const char *rest = host + length + bracketed;
    uint64_t port = 0;
    if (rest[0] != '\0' && (rest[0] != ':' || !text_to_number(rest + 1, 65535, &port) || port == 0))
        return "its port must be a number from 1 to 65535, after a colon";
    name->port = (int)port;
    return NULL;
}

bool host_name_parse(const char *text, struct host_name *name, struct problem *problem)
{
    *name = (struct host_name){};
    const char *at = strchr(text, '@');
    const char *fault = NULL;
    if (at &&
        !(copy_part(name->user, sizeof(name->user), text, (size_t)(at - text)) && is_name_word(name->user)))
        fault = "the user before @ must be 1 to 64 letters, digits and ._-, not starting with -";
    else
        fault = parse_host_and_port(at ? at + 1 : text, name);
    if (!fault)
        return true;

    struct buf shown = {};
    text_escape(&shown, text, strnlen(text, 100));
    problem_set(problem, "\"%s\" is not a valid host name: %s", buf_text(&shown), fault);
    buf_free(&shown);
    return false;
}

char *host_name_key(const struct host_name *name)
{
    bool bracketed = name->port != 0 && strchr(name->host, ':');
    struct buf key = {};
    buf_puts(&key, name->user);
    buf_puts(&key, name->user[0] ? "@" : "");
    buf_puts(&key, bracketed ? "[" : "");
    /* Not tolower(), which follows the locale. */
    for (const char *at = name->host; *at && strcmp(at, ".") != 0; at++)
        buf_putc(&key, *at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    buf_puts(&key, bracketed ? "]" : "");
    if (name->port != 0)
        buf_printf(&key, ":%d", name->port);
    return buf_take(&key);
}

char *host_name_bare_key(const struct host_name *name)
{
    struct host_name bare = *name;
    bare.user[0] = '\0';
    bare.port = 0;
    return host_name_key(&bare);
}

char *host_text_key(const char *text)
{
    struct host_name name;
    struct problem ignored;
    return host_name_parse(text, &name, &ignored) ? host_name_key(&name) : xstrdup(text);
}
