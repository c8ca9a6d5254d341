#include "transport/agent_socket.h"

#include <endian.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MESSAGE_LIMIT (256 * KIB) /* as in ssh-agent */

int connect_to_agent(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || strlen(path) >= sizeof(address.sun_path))
        return -1;
    memcpy(address.sun_path, path, strlen(path));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;
    close(fd);
    return -1;
}

bool agent_message_take(struct evbuffer *input, struct buf *message)
{
    uint32_t length = 0;
    if (evbuffer_copyout(input, &length, sizeof(length)) != sizeof(length))
        return true;
    length = be32toh(length);
    if (length == 0 || length > MESSAGE_LIMIT)
        return false;
    if (evbuffer_get_length(input) >= sizeof(length) + length) {
        evbuffer_drain(input, sizeof(length));
        evbuffer_remove(input, buf_reserve(message, length), length);
        buf_grew(message, length);
    }
    return true;
}

void agent_message_send(struct bufferevent *to, struct buf *message)
{
    uint32_t length = htobe32((uint32_t)message->len);
    bufferevent_write(to, &length, sizeof(length));
    bufferevent_write(to, message->data, message->len);
    buf_free(message);
}
