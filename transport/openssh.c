#include "transport/openssh.h"

#include "core/base/text.h"
#include "transport/child.h"
#include "transport/guard.h"
#include "transport/openssh_errors.h"
#include "transport/shell.h"

#include <stdlib.h>
#include <string.h>

/* The first value that ssh sees for an option holds, and the command line comes first. */
static const char *const host_key_options[] = {
    /* Only known_hosts vouches for a host, and it learns nothing. */
    "-oStrictHostKeyChecking=yes",
    "-oUpdateHostKeys=no",
    "-oCheckHostIP=no",
    "-oVerifyHostKeyDNS=no",
    "-oKnownHostsCommand=none",
    "-oNoHostAuthenticationForLocalhost=no",
    /* A master may have been opened without those checks. */
    "-oControlMaster=no",
    "-oControlPath=none",
    "-oControlPersist=no",
};

static const char *const stream_options[] = {
    /* No questions, and nothing but the one stream. */
    "-oBatchMode=yes",
    "-oAddKeysToAgent=no",
    "-oClearAllForwardings=yes",
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oGSSAPIDelegateCredentials=no",
    "-oTunnel=no",
    "-oRequestTTY=no",
    "-oEscapeChar=none",
    "-oRemoteCommand=none",
    "-oStdinNull=no",
    "-oForkAfterAuthentication=no",
    /* For openssh_explain, and for the mark of a login. */
    "-oLogLevel=INFO",
    "-oPermitLocalCommand=yes",
};

#define MARK_LOGIN(first) "-oLocalCommand=exec /bin/sh -c \"" first "echo " CHILD_LOGIN_MARK " >&2\""

void openssh_host_key_options(bool has_gssapi_kex, struct strlist *argv)
{
    for (size_t i = 0; i < COUNT_OF(host_key_options); i++)
        strlist_add(argv, host_key_options[i]);
    if (has_gssapi_kex)
        strlist_add(argv, "-oGSSAPIKeyExchange=no");
}

static void add_safeguards(const struct hop *hop, struct strlist *argv)
{
    openssh_host_key_options(hop->settings.has_gssapi_kex, argv);
    for (size_t i = 0; i < COUNT_OF(stream_options); i++)
        strlist_add(argv, stream_options[i]);
    /* Without this, a newer ssh does not say that the server hung up before its greeting. */
    strlist_add(argv, "-oLogVerbose=*:" GREETING_FUNCTION "():*");
}

/* For an option whose % tokens ssh would expand. */
static void add_literal(struct strlist *argv, const char *option, const char *value)
{
    struct buf word = {};
    buf_printf(&word, "-o%s=", option);
    for (; *value; value++)
        buf_add(&word, *value == '%' ? "%%" : value, *value == '%' ? 2 : 1);
    strlist_adopt(argv, buf_take(&word));
}

static void add_options(const struct transport *transport, const struct hop *hop, struct strlist *argv)
{
    if (transport->ssh_config) {
        strlist_add(argv, "-F");
        strlist_add(argv, transport->ssh_config);
    }
    if (hop->address)
        add_literal(argv, "HostName", hop->address);
    if (hop->name.user[0])
        strlist_adopt(argv, xasprintf("-l%s", hop->name.user));
    if (hop->name.port)
        strlist_adopt(argv, xasprintf("-p%d", hop->name.port));
}

static void add_destination(const struct transport *transport, const struct hop *hop, struct strlist *argv)
{
    add_options(transport, hop, argv);
    strlist_add(argv, "--");
    strlist_add(argv, hop->name.host);
}

/* If the ProxyCommand runs ssh, the length of that first word; else 0. */
static size_t leading_ssh(const char *command)
{
    size_t length = strcspn(command, " \t");
    const char *slash = memrchr(command, '/', length);
    const char *program = slash ? slash + 1 : command;
    return command + length - program == 3 && strncmp(program, "ssh", 3) == 0 ? length : 0;
}

static void add_own_proxy(const struct hop *hop, struct buf *line)
{
    size_t length = leading_ssh(hop->proxy_command);
    if (length > 0) {
        struct strlist options = {};
        add_safeguards(hop, &options);
        strlist_add(&options, MARK_LOGIN(""));
        /* An ssh starts its own jumps by the name that it was called by, and only "ssh" finds the guard. */
        bool absolute = hop->proxy_command[0] == '/';
        buf_printf(line, absolute ? "env " GUARD_REAL_SSH "=%.*s ssh" : "%.*s", (int)length,
                   hop->proxy_command);
        shell_add_words(line, &options);
        strlist_free(&options);
    }
    buf_puts(line, hop->proxy_command + length);
}

static void add_jump_words(const struct transport *transport, const struct hop *hop, struct strlist *argv);

/* Starts an ssh for this hop. Jumps are nested by hand, since options do not reach the hops of -J. */
static void add_client(const struct transport *transport, const struct hop *hop, struct strlist *argv)
{
    struct buf proxy = {};
    strlist_add(argv, "ssh");
    add_safeguards(hop, argv);
    if (hop->via) {
        struct strlist words = {};
        add_jump_words(transport, hop, &words);
        shell_add_words(&proxy, &words);
        strlist_free(&words);
        strlist_add(argv, "-oProxyUseFdpass=no");
    } else if (hop->proxy_command) {
        add_own_proxy(hop, &proxy);
    }
    add_literal(argv, "ProxyCommand", proxy.len ? proxy.data : "none");
    buf_free(&proxy);
}

static void add_jump_words(const struct transport *transport, const struct hop *hop, struct strlist *argv)
{
    add_client(transport, hop->via, argv);
    strlist_add(argv, MARK_LOGIN(""));
    strlist_adopt(argv, xasprintf("-W[%s]:%d", hop->settings.hostname, hop->settings.port));
    add_destination(transport, hop->via, argv);
}

void openssh_query(const struct transport *transport, const struct hop *hop, struct strlist *argv)
{
    strlist_add(argv, "ssh");
    strlist_add(argv, "-GT");
    add_destination(transport, hop, argv);
}

void openssh_session(const struct transport *transport, const struct hop *hop, const char *command,
                     struct strlist *argv)
{
    add_client(transport, hop, argv);
    strlist_add(argv, "-oSessionType=default");
    strlist_add(argv, MARK_LOGIN("echo; "));
    add_destination(transport, hop, argv);
    strlist_add(argv, command);
}

void openssh_proxy(const struct transport *transport, const struct hop *hop, struct strlist *argv)
{
    if (hop->via) {
        add_jump_words(transport, hop, argv);
        return;
    }
    const char *shell = getenv("SHELL");
    struct buf line = {};
    buf_puts(&line, "exec ");
    add_own_proxy(hop, &line);
    strlist_add(argv, shell && *shell ? shell : "/bin/sh");
    strlist_add(argv, "-c");
    strlist_adopt(argv, buf_take(&line));
}

bool openssh_marks_login(const struct hop *hop)
{
    return hop->via || (hop->proxy_command && leading_ssh(hop->proxy_command) > 0);
}

void openssh_advice(const struct transport *transport, const struct hop *hop, bool is_jump, struct buf *out)
{
    struct strlist argv = {};
    strlist_add(&argv, "ssh");
    add_options(transport, hop, &argv);
    bool plain = !is_jump && !hop->address && !hop->name.port && !hop->name.user[0];
    strlist_add(&argv, plain ? "HOST" : hop->name.host);
    text_quote_argv(out, &argv);
    strlist_free(&argv);
}
