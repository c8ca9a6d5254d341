#include "core/gate/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

void close_slot(int *fd)
{
    if (*fd > 0)
        close(*fd);
    *fd = 0;
}

struct event *watch_readable(struct event_base *base, int fd, event_callback_fn callback, void *arg)
{
    struct event *event = allocated(event_new(base, fd, EV_READ | EV_PERSIST, callback, arg));
    event_add(event, NULL);
    return event;
}

void close_watched(struct event **slot)
{
    if (!*slot)
        return;
    int fd = event_get_fd(*slot);
    event_free(*slot);
    close(fd);
    *slot = NULL;
}

void widen_pipe(int fd, size_t size, bool *tried)
{
    if (!*tried)
        fcntl(fd, F_SETPIPE_SZ, (int)size);
    *tried = true;
}
