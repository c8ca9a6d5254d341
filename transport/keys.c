#include "transport/keys.h"

#include <stdlib.h>

void key_list_add(struct key_list *list, ssh_key key)
{
    list->keys = xreallocarray(list->keys, list->count + 1, sizeof(ssh_key));
    list->keys[list->count++] = key;
}

bool key_list_has(const struct key_list *list, ssh_key key)
{
    for (size_t i = 0; i < list->count; i++) {
        if (ssh_key_cmp(list->keys[i], key, SSH_KEY_CMP_PUBLIC) == 0)
            return true;
    }
    return false;
}

void key_list_free(struct key_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        ssh_key_free(list->keys[i]);
    free(list->keys);
    *list = (struct key_list){};
}

bool key_type_is_known(const char *name, size_t length)
{
    char *text = xstrndup(name, length);
    bool known = ssh_key_type_from_name(text) != SSH_KEYTYPE_UNKNOWN;
    free(text);
    return known;
}
