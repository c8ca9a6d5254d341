/* Passing a descriptor over a Unix socket. */
#pragma once

#include <sys/socket.h>

/* As sendmsg, with a copy of `fd` attached unless that is -1. */
ssize_t packet_send(int socket, struct msghdr message, int fd, int flags);
