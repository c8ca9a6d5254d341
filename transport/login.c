/*
 * The loop waits for the socket, and a thread then takes the next steps. So slow mathematics and a slow agent
 * never stall the loop, and a silent host holds no thread.
 */
#include "transport/login.h"

#include "transport/agent.h"
#include "transport/errand.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HANDSHAKE_BYTES_LIMIT MIB

enum stage {
    EXCHANGING_KEYS,
    TRYING_CERTIFICATES,
    TRYING_AGENT,
    AGENT_TRIED,
    TRYING_FILES,
    LOGGED_IN,
    FAILED,
};

struct login {
    struct transport *transport;
    const struct login_handler *handler;
    void *arg;
    struct event *socket_ready;
    struct errand *errand;
    struct agent *agent;

    /* While the errand runs, the rest is its thread's, and the loop only reads `identities`. */
    struct route *route;
    struct session *session;
    struct known_host known;
    struct identities identities;
    struct buf offered; /* the agent's list of keys, once the host has refused them all */
    int agent_fd;
    enum stage stage;
    size_t next_key;
    bool needs_more; /* the host took a key, but wants a second factor */
    bool all_refused;
    bool agent_failed; /* the host would take one of its keys, but it did not sign */
    struct login_failure failure;
};

static void give_up(struct login *login, enum outcome outcome)
{
    login->failure.outcome = outcome;
    login->stage = FAILED;
}

static void lose_connection(struct login *login)
{
    ssh_session ssh = login->session->ssh;
    struct problem *problem = &login->failure.problem;
    const char *error = ssh_get_error(ssh);
    login->failure.unanswered = login->stage == EXCHANGING_KEYS && !ssh_get_serverbanner(ssh);
    login->failure.beyond_libssh = login->stage == EXCHANGING_KEYS && strstr(error, "no match for method");
    if (login->failure.unanswered)
        problem_set(problem, "the connection ended before an SSH server spoke: check the port, and sshd's "
                             "MaxStartups and PerSourcePenalties");
    /* The host's own reason is no guide, as libssh 0.12 may overwrite it with a socket error. */
    else if (login->stage != EXCHANGING_KEYS && session_is_dead(login->session))
        problem_set(problem,
                    "the host hung up while keys were tried (%s). sshd does so after too many wrong ones: "
                    "name the right one in ssh_config, with IdentityFile and `IdentitiesOnly yes`",
                    error);
    else
        problem_set(
            problem,
            "the SSH handshake failed (%s). If plain ssh works, set \"transport\": \"openssh\" in hosts.json",
            *error ? error : "the connection ended");
    give_up(login, OUTCOME_UNREACHABLE);
}

/* C11: no key of the operator's is even read before this. */
static void check_host_key(struct login *login)
{
    ssh_key key = NULL;
    if (ssh_get_server_publickey(login->session->ssh, &key) != SSH_OK) {
        lose_connection(login);
    } else if (!known_host_accepts(&login->known, key, &login->failure.problem)) {
        /* As with ssh, a certificate counts before an old line for the plain key. */
        login->failure.beyond_libssh =
            login->known.openssh_may_accept && !known_host_revokes(&login->known, key);
        give_up(login, OUTCOME_HOST_KEY);
    } else {
        identities_load(&login->identities, &login->route->host->settings);
        login->stage = TRYING_CERTIFICATES;
    }
    ssh_key_free(key);
}

/* This and the next two return whether another step can follow at once, on this thread. */
static bool exchange_keys(struct login *login)
{
    ssh_session ssh = login->session->ssh;
    int result = ssh_connect(ssh);
    /* libssh makes the socket block once it finds it connected. */
    fcntl(login->session->fd, F_SETFL, O_NONBLOCK);
    if (result == SSH_OK)
        check_host_key(login);
    else if (result != SSH_AGAIN || ssh_get_status(ssh) & (SSH_CLOSED | SSH_CLOSED_ERROR))
        lose_connection(login);
    return result == SSH_OK;
}

static bool was_refused(struct login *login, int result)
{
    if (result == SSH_AUTH_SUCCESS)
        login->stage = LOGGED_IN;
    else if (result == SSH_AUTH_ERROR || session_is_dead(login->session))
        lose_connection(login);
    login->needs_more |= result == SSH_AUTH_PARTIAL;
    return login->stage != FAILED && (result == SSH_AUTH_DENIED || result == SSH_AUTH_PARTIAL);
}

static bool try_agent(struct login *login)
{
    int result = ssh_userauth_agent(login->session->ssh, NULL);
    login->agent_failed = result == SSH_AUTH_ERROR && !session_is_dead(login->session);
    return login->agent_failed || was_refused(login, result);
}

/* Each refusal counts against sshd's MaxAuthTries, so a key that the agent has offered is not tried again. */
static bool try_keys(struct login *login, const struct key_list *list)
{
    for (; login->next_key < list->count; login->next_key++) {
        ssh_key key = list->keys[login->next_key];
        if (!identities_is_listed(&login->offered, key) &&
            !was_refused(login, ssh_userauth_publickey(login->session->ssh, NULL, key)))
            return false;
    }
    login->next_key = 0;
    return true;
}

static void take_steps(void *arg)
{
    struct login *login = arg;
    if (login->stage == EXCHANGING_KEYS && !exchange_keys(login))
        return;
    if (login->stage == TRYING_CERTIFICATES) {
        if (try_keys(login, &login->identities.certified))
            login->stage = TRYING_AGENT;
        return;
    }
    if (login->stage == TRYING_AGENT) {
        if (try_agent(login))
            login->stage = AGENT_TRIED;
        return;
    }
    if (login->stage == TRYING_FILES && try_keys(login, &login->identities.plain)) {
        login->all_refused = true;
        login->failure.beyond_libssh = identities_need_openssh(&login->identities, &login->offered);
        give_up(login, OUTCOME_UNREACHABLE);
    }
}

static void explain_refusal(struct login *login)
{
    struct problem *problem = &login->failure.problem;
    const struct identities *identities = &login->identities;
    size_t tried = identities->plain.count + (login->agent ? agent_keys_offered(login->agent) : 0);
    if (login->needs_more)
        problem_set(problem,
                    "the host wants more than a key, and fleetgate answers no login questions: allow "
                    "publickey alone in sshd's AuthenticationMethods");
    else if (login->agent_failed)
        problem_set(problem,
                    "the SSH agent did not sign: unlock it or confirm its question. A key that was added "
                    "with `ssh-add -h` needs \"transport\": \"openssh\" in hosts.json");
    else if (identities->locked_file)
        problem_set(problem, "%sthe key %s has a passphrase: load it with ssh-add%s",
                    tried > 0 ? "the host accepted no key, and " : "", identities->locked_file,
                    login->agent ? "" : ", into an SSH agent that was started before fleetgate");
    else if (tried == 0)
        problem_set(problem, "there is no key to log in with: load one with ssh-add, or name one with "
                             "IdentityFile in ssh_config");
    else
        problem_set(
            problem,
            "permission denied: the host accepted no key for the user %s. Check that name, then load the "
            "right key with ssh-add or install it with ssh-copy-id. For Kerberos, set "
            "\"transport\": \"openssh\" in hosts.json",
            login->route->host->settings.user);
}

static void release_agent_socket(struct login *login)
{
    if (login->agent_fd < 0)
        return;
    ssh_set_agent_socket(login->session->ssh, SSH_INVALID_SOCKET);
    close(login->agent_fd);
    login->agent_fd = -1;
}

static void destroy(void *arg)
{
    struct login *login = arg;
    release_agent_socket(login);
    session_free(login->session);
    identities_free(&login->identities);
    buf_free(&login->offered);
    known_host_free(&login->known);
    route_free(login->route);
    free(login);
}

static void after_steps(void *arg);

static void on_socket_ready(evutil_socket_t, short, void *arg)
{
    static const struct errand_kind computing = {POOL_COMPUTE, take_steps, after_steps, destroy};
    static const struct errand_kind with_agent = {POOL_AGENT, take_steps, after_steps, destroy};
    struct login *login = arg;
    login->errand =
        errand_run(login->transport->errands, login->stage == TRYING_AGENT ? &with_agent : &computing, login);
}

static void turn_to_agent(struct login *login)
{
    login->agent = agent_open(login->transport->base, &login->route->host->settings, &login->identities,
                              &login->agent_fd);
    if (login->agent)
        ssh_set_agent_socket(login->session->ssh, login->agent_fd);
    else
        login->stage = TRYING_FILES;
    on_socket_ready(-1, 0, login);
}

static void turn_to_files(struct login *login)
{
    const struct buf *listing = agent_listing(login->agent);
    if (!login->agent_failed)
        buf_add(&login->offered, buf_text(listing), listing->len);
    login->stage = TRYING_FILES;
    on_socket_ready(-1, 0, login);
}

static void await_socket(struct login *login)
{
    struct session *session = login->session;
    short events = EV_READ | (ssh_get_poll_flags(session->ssh) & SSH_WRITE_PENDING ? EV_WRITE : 0);
    event_assign(login->socket_ready, login->transport->base, session->fd, events, on_socket_ready, login);
    event_add(login->socket_ready, NULL);
    if (session->traffic.in_bytes > 0)
        login->handler->on_progress(login->arg);
}

static void after_steps(void *arg)
{
    struct login *login = arg;
    struct session *session = login->session;
    login->errand = NULL;
    if (login->all_refused)
        explain_refusal(login);
    if (session->traffic.in_bytes > HANDSHAKE_BYTES_LIMIT) {
        problem_set(&login->failure.problem,
                    "the host flooded the SSH handshake: check what listens on its port");
        give_up(login, OUTCOME_UNREACHABLE);
    }
    if (login->stage == FAILED) {
        login->handler->on_failure(login->arg, &login->failure);
    } else if (login->stage == LOGGED_IN) {
        release_agent_socket(login);
        login->session = NULL;
        login->handler->on_success(login->arg, session);
    } else if (login->stage == TRYING_AGENT && !login->agent) {
        turn_to_agent(login);
    } else if (login->stage == AGENT_TRIED) {
        turn_to_files(login);
    } else {
        await_socket(login);
    }
}

struct login *login_start(struct transport *transport, struct route *route, struct session *session,
                          struct known_host *known, const struct login_handler *handler, void *arg)
{
    struct login *login = xcalloc(1, sizeof(*login));
    *login = (struct login){.transport = transport, .handler = handler, .arg = arg, .agent_fd = -1};
    login->route = route_hold(route);
    login->session = session;
    login->known = *known;
    *known = (struct known_host){};
    login->socket_ready = allocated(event_new(transport->base, session->fd, 0, on_socket_ready, login));
    on_socket_ready(-1, 0, login);
    return login;
}

bool login_awaits_agent(const struct login *login)
{
    return login->agent && agent_is_busy(login->agent);
}

void login_free(struct login *login)
{
    if (!login)
        return;
    event_free(login->socket_ready);
    agent_free(login->agent);
    if (!login->errand) {
        destroy(login);
        return;
    }
    shutdown(login->session->fd, SHUT_RDWR);
    errand_abandon(login->errand);
}
