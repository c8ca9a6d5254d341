#include "transport/session.h"

#include "transport/tcp.h"

#include <fcntl.h>
#include <libssh/server.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_gcm(const char *cipher, const void *)
{
    return strstr(cipher, "-gcm@") != NULL;
}

static bool set_text(ssh_session ssh, enum ssh_options_e option, const char *text)
{
    return !text || ssh_options_set(ssh, option, text) == SSH_OK;
}

/*
 * libssh drops the names that it does not know. So ssh's own order of key exchanges, which starts with the
 * post-quantum ones, gives the best that this libssh has.
 */
static bool set_algorithms(ssh_session ssh, const struct settings *settings, const struct known_host *known)
{
    struct buf ciphers = {};
    struct buf host_keys = {};
    add_algorithms(&ciphers, settings->ciphers, is_gcm, NULL);
    add_algorithms(&ciphers, settings->ciphers, NULL, NULL);
    known_host_algorithms(known, settings->host_key_algorithms, &host_keys);
    bool set = set_text(ssh, SSH_OPTIONS_CIPHERS_C_S, ciphers.data) &&
               set_text(ssh, SSH_OPTIONS_CIPHERS_S_C, ciphers.data) &&
               set_text(ssh, SSH_OPTIONS_HMAC_C_S, settings->macs) &&
               set_text(ssh, SSH_OPTIONS_HMAC_S_C, settings->macs) &&
               set_text(ssh, SSH_OPTIONS_KEY_EXCHANGE, settings->key_exchanges) &&
               set_text(ssh, SSH_OPTIONS_HOSTKEYS, buf_text(&host_keys)) &&
               set_text(ssh, SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, settings->public_key_algorithms);
    buf_free(&ciphers);
    buf_free(&host_keys);
    return set;
}

/* Unanswered, the host's requests would pile up inside libssh. */
static int refuse_request(ssh_session, ssh_message, void *)
{
    return 1;
}

static bool set_options(struct session *session, const struct settings *settings)
{
    ssh_session ssh = session->ssh;
    ssh_set_blocking(ssh, 0);
    ssh_set_counters(ssh, &session->traffic, NULL);
    ssh_set_message_callback(ssh, refuse_request, NULL);
    ssh_options_set(ssh, SSH_OPTIONS_REKEY_DATA, &settings->rekey_bytes);
    ssh_options_set(ssh, SSH_OPTIONS_REKEY_TIME, &settings->rekey_seconds);
#if LIBSSH_VERSION_INT >= SSH_VERSION_INT(0, 10, 0)
    if (settings->least_rsa_bits > 0)
        ssh_options_set(ssh, SSH_OPTIONS_RSA_MIN_SIZE, &settings->least_rsa_bits);
#endif
    /* The host's name plays no part, and libssh would refuse some. */
    return ssh_options_set(ssh, SSH_OPTIONS_PROCESS_CONFIG, &(bool){false}) == SSH_OK &&
           set_text(ssh, SSH_OPTIONS_HOST, "host") && set_text(ssh, SSH_OPTIONS_USER, settings->user) &&
           set_text(ssh, SSH_OPTIONS_SSH_DIR, "/nonexistent") &&
           set_text(ssh, SSH_OPTIONS_KNOWNHOSTS, "/dev/null") &&
           set_text(ssh, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null") &&
           set_text(ssh, SSH_OPTIONS_COMPRESSION, "none") &&
           ssh_options_set(ssh, SSH_OPTIONS_FD, &session->lent_fd) == SSH_OK;
}

struct session *session_new(int fd, const struct settings *settings, const struct known_host *known)
{
    struct session *session = xcalloc(1, sizeof(*session));
    session->ssh = allocated(ssh_new());
    session->fd = fd;
    session->lent_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (session->lent_fd >= 0 && set_options(session, settings) &&
        set_algorithms(session->ssh, settings, known))
        return session;
    session_free(session);
    return NULL;
}

bool session_is_dead(const struct session *session)
{
    return ssh_get_status(session->ssh) & (SSH_CLOSED | SSH_CLOSED_ERROR) || !ssh_is_connected(session->ssh);
}

static bool is_same_socket(int one, int other)
{
    struct stat first;
    struct stat second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

void session_free(struct session *session)
{
    if (!session)
        return;
    tcp_discard_if_stalled(session->fd);
    ssh_disconnect(session->ssh);
    ssh_free(session->ssh);
    /* Whether libssh has closed its copy depends on its version, and on how the session ended. */
    if (is_same_socket(session->fd, session->lent_fd))
        close(session->lent_fd);
    close(session->fd);
    free(session);
}
