#include "transport/agent.h"

#include "transport/agent_socket.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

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
    bool in_turn = (from == agent->real) == agent->busy;
    if (!in_turn || !agent_message_take(bufferevent_get_input(from), message))
        hang_up(agent);
    else if (message->len > 0)
        agent->busy = !agent->busy;
    return message->len > 0;
}

static void on_request(struct bufferevent *from, void *arg)
{
    struct agent *agent = arg;
    struct buf request = {};
    struct buf redirected = {};
    if (!take_message(agent, from, &request))
        return;
    identities_redirect(&agent->listing, &request, &redirected);
    agent_message_send(agent->real, &redirected);
    buf_free(&request);
}

static void on_answer(struct bufferevent *from, void *arg)
{
    struct agent *agent = arg;
    struct buf answer = {};
    if (!take_message(agent, from, &answer))
        return;
    if (agent->listing.len == 0) {
        agent->listing = answer;
        answer = (struct buf){};
        agent->offered = identities_choose(agent->identities, &agent->listing, &answer);
    }
    agent_message_send(agent->libssh, &answer);
}

static void on_closed(struct bufferevent *, short, void *arg)
{
    hang_up(arg);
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
    int pair[2];
    int real = connect_to_agent(agent_socket(settings->identity_agent));
    if (real < 0)
        return NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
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

const struct buf *agent_listing(const struct agent *agent)
{
    return &agent->listing;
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
