#include "core/client/outlet.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

struct outlet outlet_on(int fd)
{
    return (struct outlet){.fd = fd, .is_terminal = isatty(fd), .quoter.mark = ""};
}

void outlet_write(struct outlet *outlet, const char *data, size_t length)
{
    while (length > 0 && !outlet->error) {
        ssize_t written = write(outlet->fd, data, length);
        if (written < 0 && errno != EAGAIN) {
            outlet->error = errno;
            return;
        }
        data += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
        if (length > 0 && outlet->interrupted && *outlet->interrupted)
            outlet->error = EINTR;
        /* A descriptor that is shared with another program may have been made non-blocking. */
        else if (written < 0 && poll(&(struct pollfd){.fd = outlet->fd, .events = POLLOUT}, 1, -1) < 0)
            outlet->error = errno;
    }
}

void outlet_flush(struct outlet *outlet, struct buf *text)
{
    outlet_write(outlet, text->data, text->len);
    buf_free(text);
}

void outlet_pass(struct outlet *outlet, const char *data, size_t length)
{
    if (!outlet->is_terminal) {
        outlet_write(outlet, data, length);
        return;
    }
    struct buf escaped = {};
    quoter_add(&outlet->quoter, &escaped, data, length);
    outlet_flush(outlet, &escaped);
}

void outlet_finish(struct outlet *outlet)
{
    struct buf rest = {};
    quoter_finish(&outlet->quoter, &rest);
    outlet_flush(outlet, &rest);
}
