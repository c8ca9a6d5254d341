/* One command's conversation with sudo or polkit. A password is kept only for its later stages (C5). */
#pragma once

#include "core/gate/task.h"

struct login;

/* `replied` is called when the operator has replied or declined. */
struct login *login_new(struct task *task, void (*replied)(void *arg), void *arg);
/* Wipes the password. Accepts NULL. */
void login_free(struct login *login);

/* The starting stage asks something, and reads one line from `reply_fd`, which is taken over. */
void login_question(struct login *login, const char *text, bool is_password, int reply_fd);
/* That stage has got through. The next question is another stage's. */
void login_passed(struct login *login);

enum login_state {
    LOGIN_UNASKED,
    LOGIN_WAITING, /* for the operator, or to learn whether asking is of any use */
    LOGIN_REPLIED,
    LOGIN_DECLINED,
};
enum login_state login_state(const struct login *login);
/* Why the state is LOGIN_DECLINED. */
const char *login_refusal(const struct login *login);
