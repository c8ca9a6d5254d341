/* Base64, hex, SHA-256 and random names, through nettle and the kernel. */
#pragma once

#include "core/base/buf.h"

#include <nettle/sha2.h>

#define SHA256_HEX_SIZE 65 /* these sizes include the NUL */
#define TOKEN_SIZE 33
#define UUID_SIZE 37

void encode_base64(struct buf *out, const void *data, size_t length);
bool decode_base64(struct buf *out, const char *text, size_t length);
/* `hex` has room for 2 * length + 1 bytes. */
void encode_hex(char *hex, const void *data, size_t length);
/* Whether the text is exactly `digits` lower-case hex digits. */
bool is_hex(const char *text, size_t digits);

void sha256_hex(char hex[SHA256_HEX_SIZE], const void *data, size_t length);
/* The first `size` bytes of the digest, at most SHA256_DIGEST_SIZE. */
void sha256_prefix(void *prefix, size_t size, const void *data, size_t length);
/* Ends a digest made with nettle's sha256_init and sha256_update. */
void sha256_finish_hex(char hex[SHA256_HEX_SIZE], struct sha256_ctx *context);

/* 128 random bits, in hex. */
void random_token(char token[TOKEN_SIZE]);
void random_uuid(char uuid[UUID_SIZE]);
