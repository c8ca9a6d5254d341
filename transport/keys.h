/* Lists of libssh's keys, for host keys and the operator's alike. */
#pragma once

#include "core/base/mem.h"

#include <libssh/libssh.h>

struct key_list {
    ssh_key *keys;
    size_t count;
};

/* Takes over the key. */
void key_list_add(struct key_list *list, ssh_key key);
bool key_list_has(const struct key_list *list, ssh_key key);
void key_list_free(struct key_list *list);

/* Whether this libssh knows a type's name, such as "ssh-ed25519". */
bool key_type_is_known(const char *name, size_t length);
