/* Hides a secret that a command echoes: plainly, or in base64, hex or URL form. It stops accidents only. */
#pragma once

#include "core/base/buf.h"
#include "core/base/secret.h"

#define MASK_TEXT "[secret]"

/* The filter for one stream. It keeps a copy of the secret, which must not be empty, until it is freed. */
struct mask;

struct mask *mask_new(const struct secret *secret) NEVER_NULL;
/* Appends what may be shown now. It holds back only an end that could be the start of the secret. */
void mask_feed(struct mask *mask, const void *data, size_t length, struct buf *out);
/* At the end of the stream, appends what was held back. The filter can then serve another stream. */
void mask_finish(struct mask *mask, struct buf *out);
/* Accepts NULL. */
void mask_free(struct mask *mask);
