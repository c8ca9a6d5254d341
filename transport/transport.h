/* What all links share: ssh's settings, keys, known hosts, and the limits on handshakes. */
#pragma once

#include <event2/event.h>

struct transport;

/* `ssh_config` is from --ssh-config, or NULL. The caller ignores SIGPIPE. Raises the limit on open files. */
struct transport *transport_new(struct event_base *base, const char *ssh_config);
/* After every link, lookup and route has been freed. */
void transport_free(struct transport *transport);
