#include "core/gate/login.h"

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
};

struct login *login_new(struct task *task, void (*replied)(void *arg), void *arg)
{
    struct login *login = xcalloc(1, sizeof(*login));
    *login = (struct login){.task = task, .replied = replied, .arg = arg};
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
    if (login->state == LOGIN_WAITING)
        task_stop_asking(login->task);
    close_slot(&login->reply_fd);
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
    if (is_password && login->password)
        give(login, login->password);
    else
        login->state =
            task_ask(login->task, &login->question, on_reply, login) ? LOGIN_WAITING : LOGIN_DECLINED;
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

void login_free(struct login *login)
{
    if (!login)
        return;
    stop_asking(login);
    secret_free(login->password);
    free(login);
}
