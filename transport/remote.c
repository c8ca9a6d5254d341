#include "transport/remote.h"

#include "core/base/clock.h"
#include "transport/child.h"
#include "transport/exec_channel.h"
#include "transport/guard.h"
#include "transport/login.h"
#include "transport/openssh.h"
#include "transport/openssh_errors.h"
#include "transport/process.h"
#include "transport/tcp.h"
#include "transport/trust.h"
#include "transport/turns.h"

#include <stdlib.h>
#include <string.h>

#define CONNECT_SECONDS 10
#define DIRECT_AT_ONCE 64 /* so that a fleet's handshakes do not all share the CPU until their deadline */
#define PROXIED_AT_ONCE 8 /* sshd's default MaxStartups begins to drop connections at 10 */

/* How long a turn is held without a sign of progress. One that waits for a jump host's login never lapses. */
#define TCP_SILENCE_MS 250
#define SSH_SILENCE_MS 3000
#define STALL_MS 1000

#define MOST_RETRIES 5
#define RETRY_STEP_MS 100

struct remote {
    struct transport *transport;
    struct route *route;
    char *command;
    struct flow *flow;
    struct turn *turn;
    struct event *deadline;
    struct event *retry;
    unsigned retries;
    uint64_t links_opened_before; /* at the last retry */
    bool by_openssh;
    bool answered; /* by the host, or by a jump host */
    enum outcome outcome;

    /* The stages, in order. OpenSSH's client stands for all that follow it. */
    struct trust *trust;
    struct known_host known;
    struct process *client;
    struct tcp *tcp;
    struct child *proxy;
    struct login *login;
    struct exec_channel *channel;
};

static void stop_stages(struct remote *remote)
{
    trust_cancel(remote->trust);
    known_host_free(&remote->known);
    process_free(remote->client);
    tcp_free(remote->tcp);
    login_free(remote->login);
    exec_channel_free(remote->channel);
    child_stop(remote->proxy);
    remote->trust = NULL;
    remote->client = NULL;
    remote->tcp = NULL;
    remote->login = NULL;
    remote->channel = NULL;
    remote->proxy = NULL;
    event_del(remote->retry);
}

static void give_up(struct remote *remote, enum outcome outcome, const char *format, ...) PRINTF_LIKE(3, 4);

static void give_up(struct remote *remote, enum outcome outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_truncate(&remote->flow->errors, 0);
    buf_vprintf(&remote->flow->errors, format, arguments);
    va_end(arguments);
    remote->outcome = outcome;
    stop_stages(remote);
    event_del(remote->deadline);
    flow_report(remote->flow, &remote->flow->ended);
}

static void give_up_as_ssh_did(struct remote *remote, const char *errors)
{
    struct buf message = {};
    enum outcome outcome = openssh_explain(&message, errors);
    give_up(remote, outcome, "%s", buf_text(&message));
    buf_free(&message);
}

static int connect_seconds(const struct remote *remote)
{
    int configured = remote->route->host->settings.connect_timeout;
    return configured > 0 ? configured : CONNECT_SECONDS;
}

static void give_up_on_jump_host(struct remote *remote)
{
    give_up(
        remote, OUTCOME_UNREACHABLE,
        "its jump host gave no login within %d s: check that it is up, or raise ConnectTimeout in ssh_config",
        connect_seconds(remote));
}

static void on_deadline(evutil_socket_t, short, void *arg)
{
    struct remote *remote = arg;
    if (remote->flow->opened || remote->flow->ended)
        return;
    if (remote->login && login_awaits_agent(remote->login)) {
        give_up(
            remote, OUTCOME_UNREACHABLE,
            "the SSH agent did not answer within %d s: check it with `ssh-add -l`, or confirm its question",
            connect_seconds(remote));
    } else if (!remote->answered && !remote->trust && openssh_marks_login(remote->route->host)) {
        /* Otherwise those behind it would find out eight at a time. */
        turn_dismiss_queue(remote->turn);
        give_up_on_jump_host(remote);
    } else {
        give_up(
            remote, OUTCOME_UNREACHABLE,
            "connecting timed out after %d s: check that the host is up, or raise ConnectTimeout in ssh_config",
            connect_seconds(remote));
    }
}

static void on_progress(void *arg)
{
    struct remote *remote = arg;
    remote->answered = true;
    if (!remote->turn)
        return;
    turn_note_life(remote->turn);
    turn_lapse_in(remote->turn, STALL_MS);
}

static void on_logged_in(void *arg, struct session *session)
{
    struct remote *remote = arg;
    login_free(remote->login);
    remote->login = NULL;
    remote->channel = exec_channel_start(remote->transport, session, remote->command, remote->flow);
}

/*
 * A busy sshd sheds load by hanging up before it speaks. While other links keep opening, the crowd is
 * thinning, so only the deadline limits the attempts.
 */
static bool try_again(struct remote *remote)
{
    uint64_t opened = remote->transport->links_opened;
    if (remote->retries >= MOST_RETRIES && remote->links_opened_before == opened)
        return false;
    remote->retries = MIN(remote->retries + 1, MOST_RETRIES);
    remote->links_opened_before = opened;
    stop_stages(remote);
    timer_start(remote->retry, RETRY_STEP_MS * remote->retries);
    return true;
}

static void turn_to_openssh(struct remote *remote)
{
    remote->by_openssh = true;
    stop_stages(remote);
    timer_start(remote->retry, 0);
}

static void on_login_failed(void *arg, const struct login_failure *failure)
{
    struct remote *remote = arg;
    if (failure->beyond_libssh) {
        turn_to_openssh(remote);
    } else if (failure->unanswered && remote->proxy) {
        const char *errors = child_errors(remote->proxy);
        if (!openssh_marks_login(remote->route->host) || !openssh_was_shed(errors) || !try_again(remote))
            give_up_as_ssh_did(remote, errors);
    } else if (!failure->unanswered || !try_again(remote)) {
        give_up(remote, failure->outcome, "%s", failure->problem.text);
    }
}

static void log_in(struct remote *remote, int fd)
{
    static const struct login_handler handler = {on_progress, on_logged_in, on_login_failed};
    struct session *session = session_new(fd, &remote->route->host->settings, &remote->known);
    if (session)
        remote->login =
            login_start(remote->transport, remote->route, session, &remote->known, &handler, remote);
    else
        turn_to_openssh(remote);
}

static void on_connected(void *arg, int fd, int error)
{
    struct remote *remote = arg;
    tcp_free(remote->tcp);
    remote->tcp = NULL;
    turn_lapse_in(remote->turn, SSH_SILENCE_MS);
    if (fd >= 0)
        log_in(remote, fd);
    else
        give_up(remote, OUTCOME_UNREACHABLE,
                "cannot connect to port %d (%s): check that the host and its sshd are up",
                remote->route->host->settings.port, strerror(error));
}

static void start_proxy(struct remote *remote)
{
    static const struct child_handler handler = {.on_login = on_progress};
    struct strlist argv = {};
    struct problem problem;
    int fd = -1;
    if (guard_proxy_command(remote->route->host, &argv, &problem)) {
        openssh_proxy(remote->transport, remote->route->host, &argv);
        remote->proxy = child_start(remote->transport->children, argv.items, &handler, remote, &fd, &problem);
    }
    strlist_free(&argv);
    if (remote->proxy)
        log_in(remote, fd);
    else
        give_up(remote, OUTCOME_UNREACHABLE, "its proxy did not start: %s", problem.text);
}

static void start_client(struct remote *remote)
{
    struct strlist argv = {};
    struct problem problem;
    if (guard_proxy_command(remote->route->host, &argv, &problem)) {
        openssh_session(remote->transport, remote->route->host, remote->command, &argv);
        remote->client =
            process_start_ssh(remote->transport, argv.items, remote->flow, on_progress, remote, &problem);
    }
    strlist_free(&argv);
    known_host_free(&remote->known);
    if (!remote->client)
        give_up(remote, OUTCOME_UNREACHABLE, "%s", problem.text);
}

static void on_trust_checked(void *arg, struct known_host *known, const char *refusal)
{
    struct remote *remote = arg;
    const struct route *route = remote->route;
    remote->trust = NULL;
    if (!known) {
        give_up(remote, OUTCOME_HOST_KEY, "%s", refusal);
        return;
    }
    remote->known = *known;
    *known = (struct known_host){};
    bool by_openssh = remote->by_openssh || route->use_openssh || route->host->settings.needs_openssh ||
                      remote->known.needs_openssh || remote->known.trusted.count == 0;
    bool proxied = hop_is_proxied(route->host);
    /* OpenSSH's client says nothing until it has logged in, so its silence means less. */
    if (!openssh_marks_login(route->host))
        turn_lapse_in(remote->turn, proxied || by_openssh ? SSH_SILENCE_MS : TCP_SILENCE_MS);
    if (by_openssh)
        start_client(remote);
    else if (proxied)
        start_proxy(remote);
    else
        remote->tcp = tcp_connect(remote->transport->base, &route->addresses, on_connected, remote);
}

static void attempt(evutil_socket_t, short, void *arg)
{
    struct remote *remote = arg;
    remote->trust = trust_check(remote->transport, remote->route, on_trust_checked, remote);
}

static void on_turn(void *arg, bool granted)
{
    struct remote *remote = arg;
    if (!granted) {
        give_up_on_jump_host(remote);
        return;
    }
    timer_start(remote->deadline, (int64_t)connect_seconds(remote) * 1000);
    attempt(-1, 0, remote);
}

/* Hosts share a queue if their ways start with the same jump host, or the same ProxyCommand line. */
static void await_turn(struct remote *remote)
{
    const struct hop *host = remote->route->host;
    const struct hop *first = hop_first(host);
    char *queue = host->via ? xasprintf("jump [%s]:%d", first->settings.hostname, first->settings.port)
                  : host->proxy_command ? xasprintf("command %s", host->settings.proxy_command)
                                        : xstrdup("direct");
    remote->turn = turn_await(remote->transport->turns, queue,
                              hop_is_proxied(host) ? PROXIED_AT_ONCE : DIRECT_AT_ONCE, on_turn, remote);
    free(queue);
}

struct remote *remote_start(struct transport *transport, struct route *route, const char *command,
                            struct flow *flow)
{
    struct remote *remote = xcalloc(1, sizeof(*remote));
    *remote = (struct remote){.transport = transport, .route = route_hold(route), .flow = flow};
    remote->command = xstrdup(command);
    remote->outcome = OUTCOME_UNREACHABLE;
    remote->deadline = allocated(evtimer_new(transport->base, on_deadline, remote));
    remote->retry = allocated(evtimer_new(transport->base, attempt, remote));
    await_turn(remote);
    return remote;
}

void remote_opened(struct remote *remote)
{
    remote->transport->links_opened++;
    turn_note_success(remote->turn);
    event_del(remote->deadline);
    turn_free(remote->turn);
    remote->turn = NULL;
}

void remote_flush(struct remote *remote)
{
    if (remote->client)
        process_flush(remote->client);
    else
        exec_channel_flush(remote->channel);
}

bool remote_try_again(struct remote *remote)
{
    struct flow *flow = remote->flow;
    if (!remote->client || !evtimer_pending(remote->deadline, NULL) ||
        !openssh_was_shed(buf_text(&flow->errors)) || !try_again(remote))
        return false;
    buf_truncate(&flow->errors, 0);
    flow->ended = false;
    flow->exit_code = -1;
    return true;
}

enum outcome remote_explain(struct remote *remote)
{
    if (remote->client)
        give_up_as_ssh_did(remote, buf_text(&remote->flow->errors));
    return remote->outcome;
}

void remote_free(struct remote *remote)
{
    if (!remote)
        return;
    stop_stages(remote);
    turn_free(remote->turn);
    event_free(remote->deadline);
    event_free(remote->retry);
    route_free(remote->route);
    free(remote->command);
    free(remote);
}
