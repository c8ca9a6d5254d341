#include "transport/agent.h"

#include <endian.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MESSAGE_LIMIT (256 * KIB)

struct agent {
    const struct identities *identities;
    struct bufferevent *libssh;
    struct bufferevent *real;
    struct buf listing; /* the first answer, since libssh first asks for the keys */
    size_t offered;
    bool busy;
};

static void hang_up(struct agent *agent)
{
    shutdown(bufferevent_getfd(agent->libssh), SHUT_RDWR);
    bufferevent_disable(agent->libssh, EV_READ | EV_WRITE);
    bufferevent_disable(agent->real, EV_READ | EV_WRITE);
    agent->busy = false;
}

static bool take_message(struct agent *agent, struct bufferevent *from, struct buf *message)
{
    struct evbuffer *input = bufferevent_get_input(from);
    uint32_t length = 0;
    if (evbuffer_copyout(input, &length, sizeof(length)) != sizeof(length))
        return false;
    length = be32toh(length);
    if (length == 0 || length > MESSAGE_LIMIT || (from == agent->real) != agent->busy) {
        hang_up(agent);
        return false;
    }
    if (evbuffer_get_length(input) < sizeof(length) + length)
        return false;
    evbuffer_drain(input, sizeof(length));
    evbuffer_remove(input, buf_reserve(message, length), length);
    buf_grew(message, length);
    agent->busy = !agent->busy;
    return true;
}

/* Takes over the message. */
static void send_message(struct bufferevent *to, struct buf *message)
{
    uint32_t length = htobe32((uint32_t)message->len);
    bufferevent_write(to, &length, sizeof(length));
    bufferevent_write(to, message->data, message->len);
    buf_free(message);
}

static void on_request(struct bufferevent *from, void *arg)
{
    struct agent *agent = arg;
    struct buf request = {0};
    struct buf redirected = {0};
    if (!take_message(agent, from, &request))
        return;
    identities_redirect(&agent->listing, &request, &redirected);
    send_message(agent->real, &redirected);
    buf_free(&request);
}

static void on_answer(struct bufferevent *from, void *arg)
{
    struct agent *agent = arg;
    struct buf answer = {0};
    if (!take_message(agent, from, &answer))
        return;
    if (agent->listing.len == 0) {
        agent->listing = answer;
        answer = (struct buf){0};
        agent->offered = identities_choose(agent->identities, &agent->listing, &answer);
    }
    send_message(agent->libssh, &answer);
}

static void on_closed(struct bufferevent *which UNUSED, short events UNUSED, void *arg)
{
    hang_up(arg);
}

static const char *agent_path(const char *setting)
{
    if (!setting || strcmp(setting, "SSH_AUTH_SOCK") == 0)
        return getenv("SSH_AUTH_SOCK");
    if (strcmp(setting, "none") == 0)
        return NULL;
    return setting[0] == '$' ? getenv(setting + 1) : setting;
}

static struct bufferevent *watch(struct event_base *base, int fd, bufferevent_data_cb on_read,
                                 struct agent *agent)
{
    struct bufferevent *end = allocated(bufferevent_socket_new(base, fd, 0));
    bufferevent_setcb(end, on_read, NULL, on_closed, agent);
    bufferevent_enable(end, EV_READ);
    return end;
}

struct agent *agent_open(struct event_base *base, const struct settings *settings,
                         const struct identities *identities, int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = agent_path(settings->identity_agent);
    if (!path || !*path || strlen(path) >= sizeof(address.sun_path))
        return NULL;
    memcpy(address.sun_path, path, strlen(path));
    int pair[2];
    int real = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (real < 0)
        return NULL;
    if (connect(real, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
        close(real);
        return NULL;
    }
    evutil_make_socket_nonblocking(pair[0]);
    struct agent *agent = xcalloc(1, sizeof(*agent));
    agent->identities = identities;
    agent->real = watch(base, real, on_answer, agent);
    agent->libssh = watch(base, pair[0], on_request, agent);
    *fd = pair[1];
    return agent;
}

size_t agent_keys_offered(const struct agent *agent)
{
    return agent->offered;
}

bool agent_is_busy(const struct agent *agent)
{
    return agent->busy;
}

/* libevent would close the socket only on a later turn of the loop, which may never come. */
static void close_end(struct bufferevent *end)
{
    int fd = bufferevent_getfd(end);
    bufferevent_disable(end, EV_READ | EV_WRITE);
    bufferevent_free(end);
    close(fd);
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    close_end(agent->libssh);
    close_end(agent->real);
    buf_free(&agent->listing);
    free(agent);
}
