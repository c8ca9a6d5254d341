/*
 * Whether sudoers has any rule for this account. sudo asks even an account without one for its password, and
 * only then says no; `sudo -v` says so first.
 */
#pragma once

#include "core/gate/runtime.h"

struct sudoer_check;

/* `refusal` is sudo's own, or NULL if it gave none. The handler may stop the check. */
typedef void sudoer_handler(void *arg, const char *refusal);

/* NULL if there is nothing to wait for: the answer was yes before, or sudo cannot be asked. */
struct sudoer_check *sudoer_check_start(struct runtime *runtime, sudoer_handler *handler, void *arg);
/* Also after the handler has been called. Accepts NULL. */
void sudoer_check_stop(struct sudoer_check *check);
