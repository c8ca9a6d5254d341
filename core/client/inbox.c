#include "core/client/inbox.h"

#include <string.h>
#include <unistd.h>

size_t inbox_waiting(const struct inbox *inbox)
{
    return inbox->bytes.len - inbox->taken;
}

ssize_t inbox_read(struct inbox *inbox, int fd, size_t most)
{
    if (inbox->taken > 0) {
        buf_drop_front(&inbox->bytes, inbox->taken);
        inbox->searched -= inbox->taken;
        inbox->taken = 0;
    }
    ssize_t got = read(fd, buf_reserve(&inbox->bytes, most), most);
    if (got > 0)
        buf_grew(&inbox->bytes, (size_t)got);
    return got;
}

const char *inbox_line(struct inbox *inbox, size_t *length)
{
    const char *bytes = buf_text(&inbox->bytes);
    const char *end = memchr(bytes + inbox->searched, '\n', inbox->bytes.len - inbox->searched);
    if (!end) {
        inbox->searched = inbox->bytes.len;
        return NULL;
    }
    const char *line = bytes + inbox->taken;
    *length = (size_t)(end - line);
    inbox->taken += *length + 1;
    inbox->searched = inbox->taken;
    return line;
}

size_t inbox_take(struct inbox *inbox, size_t most, const char **data)
{
    size_t length = MIN(most, inbox_waiting(inbox));
    *data = buf_text(&inbox->bytes) + inbox->taken;
    inbox->taken += length;
    inbox->searched = MAX(inbox->searched, inbox->taken);
    return length;
}

void inbox_free(struct inbox *inbox)
{
    buf_free(&inbox->bytes);
    *inbox = (struct inbox){};
}
