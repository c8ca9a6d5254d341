#include "core/gate/login.h"

#include "core/gate/descriptors.h"
#include "core/gate/sudoer.h"
#include "core/gate/task_host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

struct login {
    struct task *task;
    void (*replied)(void *arg);
    void *arg;
    struct secret *password;

    /* Of the stage that is starting: */
    enum login_state state;
    int reply_fd;
    struct question question;
    char first_text[NAME_SIZE];
    bool gave_password;
    struct sudoer_check *check;
    struct problem refusal;
};

struct login *login_new(struct task *task, void (*replied)(void *arg), void *arg)
{
    struct login *login = xcalloc(1, sizeof(*login));
    *login = (struct login){.task = task, .replied = replied, .arg = arg};
    problem_set(&login->refusal, "it needs a password, and none was given");
    return login;
}

static void give(struct login *login, const struct secret *reply)
{
    struct iovec line[] = {{(char *)reply->data, reply->len}, {(char *)"\n", 1}};
    bool given = writev(login->reply_fd, line, COUNT_OF(line)) == (ssize_t)reply->len + 1;
    close_slot(&login->reply_fd);
    login->state = given ? LOGIN_REPLIED : LOGIN_DECLINED;
    login->gave_password |= login->question.is_password;
}

/* With no reply the descriptor stays open: its end would count as a failed try, towards a locked account. */
static void on_reply(void *arg, struct secret *reply)
{
    struct login *login = arg;
    if (reply)
        give(login, reply);
    else
        login->state = LOGIN_DECLINED;
    if (login->question.is_password)
        login->password = reply;
    else
        secret_free(reply);
    login->replied(login->arg);
}

static void stop_asking(struct login *login)
{
    if (login->state == LOGIN_WAITING && !login->check)
        task_stop_asking(login->task);
    sudoer_check_stop(login->check);
    login->check = NULL;
    close_slot(&login->reply_fd);
}

static void ask_operator(struct login *login)
{
    login->state = task_ask(login->task, &login->question, on_reply, login) ? LOGIN_WAITING : LOGIN_DECLINED;
}

static void on_checked(void *arg, const char *refusal)
{
    struct login *login = arg;
    sudoer_check_stop(login->check);
    login->check = NULL;
    if (refusal) {
        problem_set(&login->refusal, "this account is not in the sudoers file: %s", refusal);
        login->state = LOGIN_DECLINED;
    } else {
        ask_operator(login);
    }
    login->replied(login->arg);
}

void login_question(struct login *login, const char *text, bool is_password, int reply_fd)
{
    stop_asking(login);
    login->reply_fd = reply_fd;
    login->question = (struct question){.is_password = is_password};
    snprintf(login->question.text, NAME_SIZE, "%s", text);
    /* After a wrong reply to any of its questions, PAM starts again from the first. */
    if (login->state == LOGIN_UNASKED)
        memcpy(login->first_text, login->question.text, NAME_SIZE);
    else
        login->question.rejected =
            strcmp(login->first_text, login->question.text) == 0 || (is_password && login->gave_password);
    if (login->question.rejected) {
        secret_free(login->password);
        login->password = NULL;
        login->gave_password = false;
    }
    struct runtime *runtime = task_runtime(login->task);
    if (is_password && login->password)
        give(login, login->password);
    else if (is_password && !runtime->rules.policy.use_pkexec &&
             (login->check = sudoer_check_start(runtime, on_checked, login)))
        login->state = LOGIN_WAITING;
    else
        ask_operator(login);
}

void login_passed(struct login *login)
{
    stop_asking(login);
    if (login->state != LOGIN_UNASKED)
        task_authenticated(login->task);
    login->state = LOGIN_UNASKED;
    login->gave_password = false;
}

enum login_state login_state(const struct login *login)
{
    return login->state;
}

const char *login_refusal(const struct login *login)
{
    return login->refusal.text;
}

void login_free(struct login *login)
{
    if (!login)
        return;
    stop_asking(login);
    secret_free(login->password);
    free(login);
}
