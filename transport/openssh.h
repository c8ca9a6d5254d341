/* Command lines for OpenSSH's client that keep C11 whatever ssh_config says. */
#pragma once

#include "transport/hop.h"
#include "transport/shared.h"

/* `ssh -G` */
void openssh_query(const struct transport *transport, const struct hop *hop, struct strlist *argv);
/* Logs in, writes one byte to stdout, and runs the command. */
void openssh_session(const struct transport *transport, const struct hop *hop, const char *command,
                     struct strlist *argv);
/* For a proxied hop: joins its input and output to that hop's sshd. */
void openssh_proxy(const struct transport *transport, const struct hop *hop, struct strlist *argv);
/* Whether the way to this hop starts with an ssh that will write CHILD_LOGIN_MARK. */
bool openssh_marks_login(const struct hop *hop);
/* Appends the operator's command for reaching this hop. It says HOST where the name is all it needs. */
void openssh_advice(const struct transport *transport, const struct hop *hop, bool is_jump, struct buf *out);

/* Appends the options that keep C11, and leave the rest of an ssh's work alone. */
void openssh_host_key_options(bool has_gssapi_kex, struct strlist *argv);
