#include "core/base/secret.h"

#include <string.h>
#include <sys/mman.h>

struct secret *secret_new(void)
{
    const size_t size = sizeof(struct secret);
    struct secret *secret = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (secret == MAP_FAILED)
        return NULL;
    if (mlock(secret, size) != 0 || madvise(secret, size, MADV_DONTDUMP) != 0 ||
        madvise(secret, size, MADV_DONTFORK) != 0) {
        munmap(secret, size);
        return NULL;
    }
    return secret;
}

bool secret_add(struct secret *secret, const void *data, size_t length)
{
    if (length > SECRET_LIMIT - secret->len)
        return false;
    memcpy(secret->data + secret->len, data, length);
    secret->len += length;
    secret->data[secret->len] = '\0';
    return true;
}

void secret_free(struct secret *secret)
{
    if (!secret)
        return;
    explicit_bzero(secret, sizeof(*secret));
    munmap(secret, sizeof(*secret));
}
