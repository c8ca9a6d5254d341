#include "transport/known_hosts.h"

#include "core/base/files.h"

#include <ctype.h>
#include <errno.h>
#include <nettle/base64.h>
#include <nettle/hmac.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FILE_LIMIT (64 * MIB)
#define HASH_PREFIX "|1|"
#define HASH_TEXT_SIZE BASE64_ENCODE_RAW_LENGTH(SHA1_DIGEST_SIZE)
#define KRL_MAGIC "SSHKRL\n"

struct span {
    const char *at;
    size_t length;
};

static struct span cut(struct span *text, char separator)
{
    const char *end = memchr(text->at, separator, text->length);
    struct span piece = {text->at, end ? (size_t)(end - text->at) : text->length};
    size_t used = piece.length + (end != NULL);
    *text = (struct span){text->at + used, text->length - used};
    return piece;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static struct span next_word(struct span *line)
{
    const char *end = line->at + line->length;
    const char *start = line->at;
    while (start < end && is_blank(*start))
        start++;
    const char *stop = start;
    while (stop < end && !is_blank(*stop))
        stop++;
    *line = (struct span){stop, (size_t)(end - stop)};
    return (struct span){start, (size_t)(stop - start)};
}

static bool starts_with(struct span text, const char *prefix)
{
    return text.length >= strlen(prefix) && memcmp(text.at, prefix, strlen(prefix)) == 0;
}

static bool is_word(struct span text, const char *word)
{
    return text.length == strlen(word) && starts_with(text, word);
}

/* Only * and ? are special: fnmatch would take the brackets of [host]:port for a set. */
static bool matches_pattern(struct span pattern, const char *name)
{
    size_t at = 0;
    size_t after_star = 0;
    const char *retry = NULL;
    while (*name) {
        int wanted = at < pattern.length ? tolower((unsigned char)pattern.at[at]) : '\0';
        if (wanted == '*') {
            after_star = ++at;
            retry = name;
        } else if (wanted == '?' || wanted == (unsigned char)*name) {
            at++;
            name++;
        } else if (retry) {
            at = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    while (at < pattern.length && pattern.at[at] == '*')
        at++;
    return at == pattern.length;
}

/* |1|SALT|HMAC */
static bool matches_hash(struct span hosts, const char *name)
{
    if (hosts.length != strlen(HASH_PREFIX) + 2 * HASH_TEXT_SIZE + 1 || !starts_with(hosts, HASH_PREFIX))
        return false;
    const char *salt_text = hosts.at + strlen(HASH_PREFIX);
    uint8_t bytes[BASE64_DECODE_LENGTH(HASH_TEXT_SIZE)];
    size_t length = 0;
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &length, bytes, HASH_TEXT_SIZE, salt_text) ||
        length != SHA1_DIGEST_SIZE || salt_text[HASH_TEXT_SIZE] != '|')
        return false;
    struct hmac_sha1_ctx hmac;
    char digest_text[HASH_TEXT_SIZE];
    hmac_sha1_set_key(&hmac, length, bytes);
    hmac_sha1_update(&hmac, strlen(name), (const uint8_t *)name);
    hmac_sha1_digest(&hmac, SHA1_DIGEST_SIZE, bytes);
    base64_encode_raw(digest_text, SHA1_DIGEST_SIZE, bytes);
    return memcmp(digest_text, salt_text + HASH_TEXT_SIZE + 1, HASH_TEXT_SIZE) == 0;
}

static bool matches_hosts(struct span hosts, const char *name)
{
    if (starts_with(hosts, "|"))
        return matches_hash(hosts, name);
    bool matched = false;
    while (hosts.length > 0) {
        struct span pattern = cut(&hosts, ',');
        if (!starts_with(pattern, "!"))
            matched = matched || matches_pattern(pattern, name);
        else if (matches_pattern((struct span){pattern.at + 1, pattern.length - 1}, name))
            return false;
    }
    return matched;
}

/* Reads TYPE BASE64. False for a certificate, and for whatever libssh cannot read. */
static bool add_key(struct key_list *list, struct span line)
{
    struct span type_word = next_word(&line);
    struct span key_word = next_word(&line);
    char *type_name = xstrndup(type_word.at, type_word.length);
    char *encoded = xstrndup(key_word.at, key_word.length);
    enum ssh_keytypes_e type = ssh_key_type_from_name(type_name);
    ssh_key key = NULL;
    bool read = type != SSH_KEYTYPE_UNKNOWN && !strstr(type_name, "-cert-") && *encoded &&
                ssh_pki_import_pubkey_base64(encoded, type, &key) == SSH_OK;
    free(type_name);
    free(encoded);
    if (read)
        key_list_add(list, key);
    return read;
}

/* Every key starts with the length of its type's name, and so with these digits. */
static bool is_newer_key(struct span line)
{
    struct span type = next_word(&line);
    return !key_type_is_known(type.at, type.length) && starts_with(next_word(&line), "AAAA");
}

void known_host_scan(struct known_host *known, const char *name, const char *text, size_t length)
{
    for (struct span rest = {text, length}; rest.length > 0;) {
        struct span line = cut(&rest, '\n');
        struct span first = next_word(&line);
        bool marked = starts_with(first, "@");
        if (starts_with(first, "#") || !matches_hosts(marked ? next_word(&line) : first, name))
            continue;
        if (!marked)
            known->openssh_may_accept |= !add_key(&known->trusted, line) && is_newer_key(line);
        else if (is_word(first, "@cert-authority"))
            known->openssh_may_accept = true;
        else if (is_word(first, "@revoked") && !add_key(&known->revoked, line))
            known->needs_openssh = true;
    }
}

/* RevokedHostKeys is a list of keys, or a KRL. */
static bool load_revoked_keys(struct known_host *known, const char *path, struct problem *problem)
{
    struct buf text = {};
    /* Whether ssh expands this name, or takes it for several, depends on its version. */
    if (strpbrk(path, "~%$ ")) {
        known->needs_openssh = true;
        return true;
    }
    if (!read_file(path, FILE_LIMIT, &text)) {
        problem_set(problem,
                    "RevokedHostKeys names %s, which cannot be read (%s): mend that file or ssh_config", path,
                    strerror(errno));
        buf_free(&text);
        return false;
    }
    struct span rest = {buf_text(&text), text.len};
    known->needs_openssh |= starts_with(rest, KRL_MAGIC);
    while (rest.length > 0 && !known->needs_openssh) {
        struct span line = cut(&rest, '\n');
        struct span first = next_word(&(struct span){line.at, line.length});
        if (first.length > 0 && !starts_with(first, "#") && !add_key(&known->revoked, line))
            known->needs_openssh = true;
    }
    buf_free(&text);
    return true;
}

/* `ssh -G` prints "/a b" both for one file and for /a with the relative b, and leaves ~user as it is. */
static bool may_be_misread(const char *path)
{
    struct stat status;
    char *first = xstrndup(path, strcspn(path, " "));
    bool misread = path[0] == '~' || (stat(first, &status) == 0 && !S_ISDIR(status.st_mode));
    free(first);
    return misread;
}

static bool scan_files(struct known_host *known, const char *name, const struct strlist *paths,
                       struct problem *problem)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct buf text = {};
        int error = read_file(paths->items[i], FILE_LIMIT, &text) ? 0 : errno;
        if (error == 0)
            known_host_scan(known, name, buf_text(&text), text.len);
        buf_free(&text);
        /* It might revoke the key. */
        if (error != 0 && strpbrk(paths->items[i], " ~") && may_be_misread(paths->items[i]))
            return fail(
                problem,
                "it is unclear which files `%s` means, so no host key can be checked: give each known_hosts "
                "file its full path in ssh_config",
                paths->items[i]);
        if (error != 0 && error != ENOENT && error != ENOTDIR)
            return fail(problem, "%s cannot be read (%s), so no host key can be checked: mend that file",
                        paths->items[i], strerror(error));
    }
    return true;
}

bool known_host_load(struct known_host *known, const struct settings *settings, struct problem *problem)
{
    char *bare = xstrdup(settings->host_key_alias ? settings->host_key_alias : settings->hostname);
    for (char *at = bare; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    bool has_port = !settings->host_key_alias && settings->port != SSH_PORT;
    *known =
        (struct known_host){.name = has_port ? xasprintf("[%s]:%d", bare, settings->port) : xstrdup(bare)};
    bool read = scan_files(known, known->name, &settings->known_hosts_files, problem);
    if (read && has_port) {
        /* As with ssh, the bare name's keys count only if the port has none. Its revocations always do. */
        struct key_list for_port = known->trusted;
        bool port_is_known = for_port.count > 0 || known->openssh_may_accept;
        known->trusted = (struct key_list){};
        read = scan_files(known, bare, &settings->known_hosts_files, problem);
        if (port_is_known) {
            key_list_free(&known->trusted);
            known->trusted = for_port;
        } else if (known->trusted.count > 0) {
            replace_string(&known->name, bare);
        }
    }
    free(bare);
    return read &&
           (!settings->revoked_host_keys || load_revoked_keys(known, settings->revoked_host_keys, problem));
}

void known_host_free(struct known_host *known)
{
    key_list_free(&known->trusted);
    key_list_free(&known->revoked);
    replace_string(&known->name, NULL);
}

bool known_host_revokes(const struct known_host *known, ssh_key key)
{
    return key_list_has(&known->revoked, key);
}

bool known_host_accepts(const struct known_host *known, ssh_key key, struct problem *problem)
{
    if (known_host_revokes(known, key))
        return fail(problem,
                    "its host key is revoked. The host needs a new key, and known_hosts a line for it");
    if (!key_list_has(&known->trusted, key))
        return fail(
            problem,
            "its host key has changed from the one in known_hosts, which may be an attack. If the operator "
            "knows why, they run `ssh-keygen -R '%s'` and then connect once with ssh",
            known->name);
    return true;
}

static bool is_plain(const char *algorithm, const void *)
{
    return !strstr(algorithm, "-cert-");
}

static bool is_on_record(const char *algorithm, const void *arg)
{
    const struct key_list *trusted = arg;
    enum ssh_keytypes_e type =
        ssh_key_type_from_name(strncmp(algorithm, "rsa-sha2-", 9) ? algorithm : "ssh-rsa");
    for (size_t i = 0; i < trusted->count; i++) {
        if (ssh_key_type(trusted->keys[i]) == type)
            return is_plain(algorithm, NULL);
    }
    return false;
}

void known_host_algorithms(const struct known_host *known, const char *allowed, struct buf *list)
{
    add_algorithms(list, allowed, is_on_record, &known->trusted);
    add_algorithms(list, allowed, is_plain, NULL);
}
