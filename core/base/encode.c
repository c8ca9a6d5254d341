#include "core/base/encode.h"

#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

void encode_base64(struct buf *out, const void *data, size_t length)
{
    size_t size = BASE64_ENCODE_RAW_LENGTH(length);
    char *room = buf_reserve(out, size);
    if (length > 0)
        base64_encode_raw(room, length, data);
    buf_grew(out, size);
}

bool decode_base64(struct buf *out, const char *text, size_t length)
{
    struct base64_decode_ctx context;
    size_t size = BASE64_DECODE_LENGTH(length); /* nettle 4 reads it too, as the room that there is */
    base64_decode_init(&context);
    uint8_t *room = (uint8_t *)buf_reserve(out, size);
    bool valid = base64_decode_update(&context, &size, room, length, text) && base64_decode_final(&context);
    buf_grew(out, valid ? size : 0);
    return valid;
}

void encode_hex(char *hex, const void *data, size_t length)
{
    base16_encode_update(hex, length, data);
    hex[2 * length] = '\0';
}

bool is_hex(const char *text, size_t digits)
{
    return strspn(text, "0123456789abcdef") == digits && text[digits] == '\0';
}

static void finish(uint8_t digest[SHA256_DIGEST_SIZE], struct sha256_ctx *context)
{
#if NETTLE_VERSION_MAJOR >= 4
    sha256_digest(context, digest);
#else
    sha256_digest(context, SHA256_DIGEST_SIZE, digest);
#endif
}

void sha256_finish_hex(char hex[SHA256_HEX_SIZE], struct sha256_ctx *context)
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    finish(digest, context);
    encode_hex(hex, digest, sizeof(digest));
}

void sha256_prefix(void *prefix, size_t size, const void *data, size_t length)
{
    struct sha256_ctx context;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&context);
    sha256_update(&context, length, length > 0 ? data : "");
    finish(digest, &context);
    memcpy(prefix, digest, size);
}

void sha256_hex(char hex[SHA256_HEX_SIZE], const void *data, size_t length)
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_prefix(digest, sizeof(digest), data, length);
    encode_hex(hex, digest, sizeof(digest));
}

void random_token(char token[TOKEN_SIZE])
{
    uint8_t bytes[TOKEN_SIZE / 2];
    if (getentropy(bytes, sizeof(bytes)) != 0) {
        perror("fleetgate: getentropy");
        abort();
    }
    encode_hex(token, bytes, sizeof(bytes));
}

void random_uuid(char uuid[UUID_SIZE])
{
    char hex[TOKEN_SIZE];
    random_token(hex);
    snprintf(uuid, UUID_SIZE, "%.8s-%.4s-4%.3s-a%.3s-%.12s", hex, hex + 8, hex + 13, hex + 17, hex + 20);
}
