#include "transport/settings.h"

#include "core/base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define LEAST_REKEY_BYTES MIB /* libssh renews its keys without end for a packet that is over the limit */
#define MOST_REKEY_SECONDS (INT_MAX / 1000) /* libssh counts milliseconds */

static const struct {
    const char *key;
    size_t offset;
} strings[] = {
    {"hostname", offsetof(struct settings, hostname)},
    {"user", offsetof(struct settings, user)},
    {"proxyjump", offsetof(struct settings, proxy_jump)},
    {"proxycommand", offsetof(struct settings, proxy_command)},
    {"hostkeyalias", offsetof(struct settings, host_key_alias)},
    {"revokedhostkeys", offsetof(struct settings, revoked_host_keys)},
    {"identityagent", offsetof(struct settings, identity_agent)},
    {"ciphers", offsetof(struct settings, ciphers)},
    {"macs", offsetof(struct settings, macs)},
    {"kexalgorithms", offsetof(struct settings, key_exchanges)},
    {"hostkeyalgorithms", offsetof(struct settings, host_key_algorithms)},
    {"pubkeyacceptedalgorithms", offsetof(struct settings, public_key_algorithms)},
};

static char **string_at(struct settings *settings, size_t index)
{
    return (char **)((char *)settings + strings[index].offset);
}

static int number_or_zero(const char *text, uint64_t most)
{
    uint64_t number = 0;
    return text_to_number(text, most, &number) ? (int)number : 0;
}

/* ssh joins the names with spaces and no quotes, so after an absolute one only / or ~ starts the next. */
static void add_files(struct strlist *files, const char *text)
{
    while (*text) {
        const char *end = strchrnul(text, ' ');
        while (strchr("/~", *text) && *end && !strchr("/~", end[1]))
            end = strchrnul(end + 1, ' ');
        if (end > text)
            strlist_adopt(files, xstrndup(text, (size_t)(end - text)));
        text = *end ? end + 1 : end;
    }
}

/* BYTES SECONDS */
static void take_rekey_limit(struct settings *settings, const char *value)
{
    char *rest = NULL;
    uint64_t bytes = strtoull(value, &rest, 10);
    settings->rekey_bytes = bytes > 0 ? MAX(bytes, LEAST_REKEY_BYTES) : 0;
    settings->rekey_seconds = (uint32_t)number_or_zero(rest + (*rest == ' '), MOST_REKEY_SECONDS);
}

static bool is_beyond_libssh(const char *key, const char *value, bool on)
{
    static const char *const openssh_only[] = {"bindaddress",    "bindinterface",  "hostbasedauthentication",
                                               "pkcs11provider", "proxyusefdpass", NULL};
    if (strcmp(key, "preferredauthentications") == 0)
        return !strstr(value, "publickey") || strncmp(value, "gssapi", strlen("gssapi")) == 0;
    return on ? is_one_of(key, openssh_only) : strcmp(key, "pubkeyauthentication") == 0;
}

static void take_setting(struct settings *settings, const char *key, const char *value)
{
    bool on = !is_one_of(value, (const char *const[]){"no", "false", "none", NULL});
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        if (strcmp(key, strings[i].key) == 0)
            replace_string(string_at(settings, i), value);
    }
    if (strcmp(key, "port") == 0)
        settings->port = number_or_zero(value, 65535);
    else if (strcmp(key, "connecttimeout") == 0)
        settings->connect_timeout = number_or_zero(value, INT_MAX);
    else if (strcmp(key, "requiredrsasize") == 0)
        settings->least_rsa_bits = number_or_zero(value, INT_MAX);
    else if (strcmp(key, "addressfamily") == 0 && strcmp(value, "any") != 0)
        settings->family = strcmp(value, "inet") == 0 ? AF_INET : AF_INET6;
    else if (strcmp(key, "identitiesonly") == 0)
        settings->identities_only = on;
    else if (strcmp(key, "identityfile") == 0 && on)
        strlist_add(&settings->identity_files, value);
    else if (strcmp(key, "certificatefile") == 0 && on)
        strlist_add(&settings->certificate_files, value);
    else if ((strcmp(key, "userknownhostsfile") == 0 || strcmp(key, "globalknownhostsfile") == 0) && on)
        add_files(&settings->known_hosts_files, value);
    else if (strcmp(key, "gssapikeyexchange") == 0)
        settings->has_gssapi_kex = true;
    else if (strcmp(key, "rekeylimit") == 0)
        take_rekey_limit(settings, value);
    else if (strcmp(key, "forwardagent") == 0 && on && strcmp(value, "yes") != 0)
        replace_string(&settings->forward_agent, value);
    else if (is_beyond_libssh(key, value, on))
        settings->needs_openssh = true;
}

static void drop_if_none(char **value)
{
    if (*value && strcasecmp(*value, "none") == 0)
        replace_string(value, NULL);
}

bool settings_parse(const char *text, size_t length, struct settings *settings, struct problem *problem)
{
    *settings = (struct settings){};
    if (length > SETTINGS_LIMIT || memchr(text, '\0', length))
        return fail(problem, "`ssh -G` printed something other than settings: check which ssh is on PATH");
    char *copy = xstrndup(text, length);
    for (char *rest = copy; rest;) {
        char *value = strsep(&rest, "\n");
        const char *key = strsep(&value, " ");
        if (value && *value)
            take_setting(settings, key, value);
    }
    free(copy);
    drop_if_none(&settings->proxy_jump);
    drop_if_none(&settings->proxy_command);
    drop_if_none(&settings->revoked_host_keys);
    if (!settings->hostname || !settings->user || settings->port == 0)
        return fail(problem, "`ssh -G` gave no host name, user or port: check which ssh is on PATH");
    return true;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        free(*string_at(settings, i));
    free(settings->forward_agent);
    strlist_free(&settings->known_hosts_files);
    strlist_free(&settings->identity_files);
    strlist_free(&settings->certificate_files);
    *settings = (struct settings){};
}

const char *agent_socket(const char *setting)
{
    const char *path = setting;
    if (!setting || strcmp(setting, "SSH_AUTH_SOCK") == 0)
        path = getenv("SSH_AUTH_SOCK");
    else if (setting[0] == '$')
        path = getenv(setting + 1);
    return path && *path && strcmp(path, "none") != 0 ? path : NULL;
}

/* Not %C and %j, whose meaning depends on the version of ssh. */
static bool add_token(struct buf *out, char letter, const struct tokens *tokens)
{
    const struct settings *settings = tokens->settings;
    char machine[HOST_NAME_MAX + 1] = "";
    gethostname(machine, sizeof(machine) - 1);
    const struct {
        char letter;
        const char *text;
    } words[] = {
        {'%', "%"},
        {'d', tokens->home},
        {'h', settings->hostname},
        {'k', settings->host_key_alias ? settings->host_key_alias : tokens->alias},
        {'l', machine},
        {'n', tokens->alias},
        {'r', settings->user},
        {'u', tokens->local_user},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (words[i].letter == letter) {
            buf_puts(out, words[i].text);
            return true;
        }
    }
    if (letter == 'p')
        buf_printf(out, "%d", settings->port);
    else if (letter == 'i')
        buf_printf(out, "%u", getuid());
    else if (letter == 'L')
        buf_add(out, machine, strcspn(machine, "."));
    else
        return false;
    return true;
}

/* *text is at "${", and is left at "}". */
static bool add_variable(struct buf *out, const char **text)
{
    const char *end = strchr(*text, '}');
    if (!end)
        return false;
    char *name = xstrndup(*text + 2, (size_t)(end - *text - 2));
    const char *value = getenv(name);
    free(name);
    if (value)
        buf_puts(out, value);
    *text = end;
    return value != NULL;
}

static char *expand(const char *text, const struct tokens *tokens, bool is_path)
{
    struct buf out = {};
    if (is_path && text[0] == '~') {
        if (text[1] != '/')
            return NULL;
        buf_puts(&out, tokens->home);
        text++;
    }
    for (; *text; text++) {
        bool known = true;
        if (*text == '%')
            known = add_token(&out, *++text, tokens);
        else if (is_path && strncmp(text, "${", 2) == 0)
            known = add_variable(&out, &text);
        else
            buf_putc(&out, *text);
        if (!known) {
            buf_free(&out);
            return NULL;
        }
    }
    return buf_take(&out);
}

char *expand_command(const char *text, const struct tokens *tokens)
{
    return expand(text, tokens, false);
}

char *expand_path(const char *text, const struct tokens *tokens)
{
    return expand(text, tokens, true);
}

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at++) {
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
            return true;
    }
    return false;
}

void add_algorithms(struct buf *list, const char *names, bool (*wanted)(const char *name, const void *arg),
                    const void *arg)
{
    char *copy = xstrdup(names ? names : "");
    for (char *rest = copy; rest;) {
        const char *name = strsep(&rest, ",");
        if (*name && (!wanted || wanted(name, arg)) && !is_listed(buf_text(list), name))
            buf_printf(list, "%s%s", list->len ? "," : "", name);
    }
    free(copy);
}
