#include "transport/transport.h"

#include "core/base/map.h"
#include "transport/child.h"
#include "transport/errand.h"
#include "transport/gate_image.h"
#include "transport/shared.h"
#include "transport/turns.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

struct transport *transport_new(struct event_base *base, const char *ssh_config)
{
    raise_file_limit();
    const struct passwd *account = getpwuid(getuid());
    struct transport *transport = xcalloc(1, sizeof(*transport));
    transport->base = base;
    replace_string(&transport->ssh_config, ssh_config);
    transport->user = xstrdup(account ? account->pw_name : "");
    transport->home = xstrdup(account ? account->pw_dir : "/");
    transport->children = children_new(base);
    transport->errands = errands_new(base);
    transport->turns = turns_new(base);
    transport->gate_images = map_new();
    transport->window_bait = allocated(malloc(WIDE_WINDOW));
    return transport;
}

void transport_free(struct transport *transport)
{
    if (!transport)
        return;
    errands_free(transport->errands);
    children_free(transport->children);
    turns_free(transport->turns);
    map_free(transport->gate_images, gate_image_free);
    free(transport->window_bait);
    free(transport->home);
    free(transport->user);
    free(transport->ssh_config);
    free(transport);
}
