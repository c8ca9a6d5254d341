#include "core/base/packet.h"

#include <string.h>

ssize_t packet_send(int socket, struct msghdr message, int fd, int flags)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {};
    if (fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        *rights = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), &fd, sizeof(fd));
    }
    return sendmsg(socket, &message, flags);
}
