#include "transport/identities.h"

#include "core/base/encode.h"
#include "core/base/files.h"
#include "transport/agent_socket.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_AGENT_KEYS 1024
#define KEY_FILE_HEAD "-----BEGIN OPENSSH PRIVATE KEY-----\n"
#define KEY_FILE_MAGIC "openssh-key-v1"
#define KEY_FILE_LIMIT (64 * KIB)

struct bytes {
    const char *at;
    size_t length;
};

static struct bytes bytes_from(const struct buf *buf, size_t offset)
{
    offset = MIN(offset, buf->len);
    return (struct bytes){buf_text(buf) + offset, buf->len - offset};
}

static bool take_string(struct bytes *rest, struct bytes *string)
{
    uint32_t length = 0;
    if (rest->length < sizeof(length))
        return false;
    memcpy(&length, rest->at, sizeof(length));
    length = be32toh(length);
    if (length > rest->length - sizeof(length))
        return false;
    *string = (struct bytes){rest->at + sizeof(length), length};
    *rest = (struct bytes){string->at + length, rest->length - sizeof(length) - length};
    return true;
}

static void put_count(struct buf *out, size_t count)
{
    uint32_t encoded = htobe32((uint32_t)count);
    buf_add(out, &encoded, sizeof(encoded));
}

static void put_string(struct buf *out, struct bytes string)
{
    put_count(out, string.length);
    buf_add(out, string.at, string.length);
}

static bool is_same(struct bytes one, struct bytes other)
{
    return one.length == other.length && memcmp(one.at, other.at, one.length) == 0;
}

/* A key is a type and numbers. Its certificate starts with a type, a nonce and the same numbers. */
static bool certifies(struct bytes certificate, struct bytes key)
{
    struct bytes type;
    struct bytes nonce;
    return take_string(&key, &type) && take_string(&certificate, &type) &&
           memmem(type.at, type.length, "-cert-", strlen("-cert-")) && take_string(&certificate, &nonce) &&
           key.length > 0 && certificate.length > key.length &&
           memcmp(certificate.at, key.at, key.length) == 0;
}

static struct buf *new_blob(struct blobs *blobs)
{
    blobs->items = xreallocarray(blobs->items, blobs->count + 1, sizeof(struct buf));
    blobs->items[blobs->count] = (struct buf){};
    return &blobs->items[blobs->count++];
}

static bool add_blob(struct blobs *blobs, ssh_key key)
{
    char *encoded = NULL;
    if (ssh_pki_export_pubkey_base64(key, &encoded) != SSH_OK)
        return false;
    decode_base64(new_blob(blobs), encoded, strlen(encoded));
    ssh_string_free_char(encoded);
    return true;
}

/* OpenSSH's key files hold the public half in the clear, after cipher, KDF, its options and a count. */
static void read_public_half(struct blobs *blobs, const char *path)
{
    struct buf text = {};
    struct buf content = {};
    if (read_file(path, KEY_FILE_LIMIT, &text) &&
        strncmp(buf_text(&text), KEY_FILE_HEAD, strlen(KEY_FILE_HEAD)) == 0) {
        const char *encoded = text.data + strlen(KEY_FILE_HEAD);
        decode_base64(&content, encoded, strcspn(encoded, "-"));
    }
    struct bytes rest = bytes_from(&content, sizeof(KEY_FILE_MAGIC));
    struct bytes field;
    bool found = true;
    for (int skipped = 0; skipped < 3; skipped++)
        found = found && take_string(&rest, &field);
    rest = bytes_from(&content, content.len - rest.length + sizeof(uint32_t));
    if (found && take_string(&rest, &field))
        buf_add(new_blob(blobs), field.at, field.length);
    buf_free(&text);
    buf_free(&content);
}

/* Returns NULL unless the file is there, and its key has been added to `blobs`. */
static ssh_key read_public(struct blobs *blobs, const char *path, const char *ending)
{
    char *name = xasprintf("%s%s", path, ending);
    ssh_key key = NULL;
    if (access(name, R_OK) != 0 || ssh_pki_import_pubkey_file(name, &key) != SSH_OK)
        key = NULL;
    free(name);
    if (key && !add_blob(blobs, key))
        SSH_KEY_FREE(key);
    return key;
}

/* Without this, OpenSSL would ask on the terminal. */
static int refuse_passphrase(const char *, char *, size_t, int, int, void *locked)
{
    *(bool *)locked = true;
    return -1;
}

static ssh_key read_private(struct identities *identities, const char *path)
{
    bool locked = false;
    ssh_key key = NULL;
    if (access(path, R_OK) != 0 ||
        ssh_pki_import_privkey_file(path, NULL, refuse_passphrase, &locked, &key) != SSH_OK)
        key = NULL;
    if (locked && !identities->locked_file)
        identities->locked_file = xstrdup(path);
    /* A security key signs only through the agent. */
    const char *type = key ? ssh_key_type_to_char(ssh_key_type(key)) : NULL;
    if (!type || strncmp(type, "sk-", strlen("sk-")) == 0)
        SSH_KEY_FREE(key);
    return key;
}

static void load_identity(struct identities *identities, const char *path,
                          const struct key_list *certificates)
{
    ssh_key key = read_private(identities, path);
    if (!key || !add_blob(&identities->publics, key)) {
        ssh_key_free(key);
        key = read_public(&identities->publics, path, ".pub");
        key = key ? key : read_public(&identities->publics, path, "");
        if (!key)
            read_public_half(&identities->publics, path);
        ssh_key_free(key);
        return;
    }
    struct bytes public = bytes_from(&identities->publics.items[identities->publics.count - 1], 0);
    for (size_t i = 0; i < certificates->count; i++) {
        if (!certifies(bytes_from(&identities->certificates.items[i], 0), public))
            continue;
        ssh_key copy = read_private(identities, path); /* libssh has ssh_key_dup only from 0.10 */
        if (!copy)
            continue;
        ssh_pki_copy_cert_to_privkey(certificates->keys[i], copy);
        key_list_add(&identities->certified, copy);
    }
    key_list_add(&identities->plain, key);
}

void identities_load(struct identities *identities, const struct settings *settings)
{
    *identities = (struct identities){.only = settings->identities_only};
    bool named = settings->certificate_files.count > 0;
    const struct strlist *paths = named ? &settings->certificate_files : &settings->identity_files;
    struct key_list certificates = {};
    for (size_t i = 0; i < paths->count; i++) {
        ssh_key certificate =
            read_public(&identities->certificates, paths->items[i], named ? "" : "-cert.pub");
        if (certificate)
            key_list_add(&certificates, certificate);
    }
    for (size_t i = 0; i < settings->identity_files.count; i++)
        load_identity(identities, settings->identity_files.items[i], &certificates);
    key_list_free(&certificates);
}

static void free_blobs(struct blobs *blobs)
{
    for (size_t i = 0; i < blobs->count; i++)
        buf_free(&blobs->items[i]);
    free(blobs->items);
}

void identities_free(struct identities *identities)
{
    free_blobs(&identities->publics);
    free_blobs(&identities->certificates);
    key_list_free(&identities->certified);
    key_list_free(&identities->plain);
    free(identities->locked_file);
    *identities = (struct identities){};
}

/* A listing is a type byte, a count, and then each key with a comment. */
static struct bytes listed_keys(const struct buf *listing)
{
    return bytes_from(listing, buf_text(listing)[0] == AGENT_LISTING ? 1 + sizeof(uint32_t) : listing->len);
}

static bool take_key(struct bytes *rest, struct bytes *key)
{
    struct bytes comment;
    return take_string(rest, key) && take_string(rest, &comment);
}

/* The key with which the agent signs for `wanted`: that one itself, or the one that it certifies. */
static bool find_signer(const struct buf *listing, struct bytes wanted, struct bytes *signer)
{
    bool found = false;
    for (struct bytes rest = listed_keys(listing), key; take_key(&rest, &key);) {
        if (is_same(wanted, key) || (!found && certifies(wanted, key))) {
            *signer = key;
            found = true;
        }
    }
    return found;
}

static bool has_blob(const struct blobs *blobs, struct bytes key)
{
    for (size_t i = 0; i < blobs->count; i++) {
        if (is_same(bytes_from(&blobs->items[i], 0), key))
            return true;
    }
    return false;
}

static bool libssh_knows(struct bytes key)
{
    struct bytes type;
    return take_string(&key, &type) && key_type_is_known(type.at, type.length);
}

/* libssh stops at the first key whose type it does not know. */
static void offer(struct buf *keys, size_t *count, struct bytes key)
{
    if (*count == MOST_AGENT_KEYS || !libssh_knows(key))
        return;
    put_string(keys, key);
    put_count(keys, 0);
    ++*count;
}

size_t identities_choose(const struct identities *identities, const struct buf *listing, struct buf *out)
{
    struct buf keys = {};
    size_t count = 0;
    struct bytes key;
    for (size_t i = 0; i < identities->certificates.count; i++) {
        struct bytes certificate = bytes_from(&identities->certificates.items[i], 0);
        if (find_signer(listing, certificate, &key))
            offer(&keys, &count, certificate);
    }
    for (struct bytes rest = listed_keys(listing); take_key(&rest, &key);) {
        if (has_blob(&identities->publics, key))
            offer(&keys, &count, key);
    }
    for (struct bytes rest = listed_keys(listing); !identities->only && take_key(&rest, &key);) {
        if (!has_blob(&identities->publics, key) && !has_blob(&identities->certificates, key))
            offer(&keys, &count, key);
    }
    buf_putc(out, AGENT_LISTING);
    put_count(out, count);
    buf_add(out, buf_text(&keys), keys.len);
    buf_free(&keys);
    return count;
}

bool identities_need_openssh(const struct identities *identities, const struct buf *listing)
{
    for (size_t i = 0; i < identities->publics.count; i++) {
        if (!libssh_knows(bytes_from(&identities->publics.items[i], 0)))
            return true;
    }
    for (struct bytes rest = listed_keys(listing), key; !identities->only && take_key(&rest, &key);) {
        if (!libssh_knows(key))
            return true;
    }
    return false;
}

bool identities_is_listed(const struct buf *listing, ssh_key key)
{
    struct blobs own = {};
    struct bytes signer;
    bool listed = add_blob(&own, key) && find_signer(listing, bytes_from(own.items, 0), &signer);
    free_blobs(&own);
    return listed;
}

void identities_redirect(const struct buf *listing, const struct buf *request, struct buf *out)
{
    struct bytes rest = bytes_from(request, 1);
    struct bytes wanted;
    struct bytes signer;
    if (buf_text(request)[0] == AGENT_SIGN && take_string(&rest, &wanted) &&
        find_signer(listing, wanted, &signer)) {
        buf_putc(out, AGENT_SIGN);
        put_string(out, signer);
        buf_add(out, rest.at, rest.length);
    } else {
        buf_add(out, buf_text(request), request->len);
    }
}
