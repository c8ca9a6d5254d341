#include "core/gate/askpass.h"

#include "core/base/packet.h"
#include "core/base/text.h"
#include "core/gate/descriptors.h"
#include "core/gate/procfs.h"
#include "core/gate/sockets.h"
#include "core/wire/messages.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUDO_RS_OPENING "[sudo: "

struct expected {
    LIST_ENTRY(expected) entry;
    pid_t sudo;
    askpass_listener *listener;
    void *arg;
};

struct askpass {
    struct event_base *base;
    char program[PATH_MAX];
    char address[TOKEN_SIZE];
    struct event *readable; /* NULL until the first sudo */
    LIST_HEAD(, expected) expected;
};

union control {
    struct cmsghdr align;
    char bytes[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(2 * sizeof(int))];
};

int askpass_hand_over(const char *address, const char *question)
{
    struct unix_address gate = abstract_address(address);
    struct iovec text = {.iov_base = (char *)question, .iov_len = strnlen(question, NAME_SIZE - 1)};
    struct msghdr message = {
        .msg_name = &gate.name, .msg_namelen = gate.length, .msg_iov = &text, .msg_iovlen = 1};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && packet_send(fd, message, STDOUT_FILENO, 0) >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Returns the first descriptor that came, or -1, and closes any other. */
static int read_control(struct msghdr *message, struct ucred *sender)
{
    int first = -1;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(sender, CMSG_DATA(part), sizeof(*sender));
        for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len;
             at += sizeof(int)) {
            int fd = -1;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
            if (first < 0)
                first = fd;
            else
                close(fd);
        }
    }
    return first;
}

static struct expected *find_expected(struct askpass *askpass, pid_t sudo)
{
    struct expected *expected = NULL;
    LIST_FOREACH (expected, &askpass->expected, entry)
        if (expected->sudo == sudo)
            break;
    return expected;
}

/* sudo reaps its helper only after the reply, so the pid is still the sender's. */
static pid_t parent_of(pid_t helper)
{
    struct process_facts facts = process_facts(helper);
    return facts.known ? facts.parent : getpgid(helper);
}

/* The helper runs as the login user, who could swap its descriptor, but cannot read a pipe of root's. */
static bool is_roots_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) && status.st_uid == 0 &&
           (status.st_mode & (S_IRGRP | S_IROTH)) == 0;
}

/* sudo-rs does not put SUDO_PROMPT in the place of PAM's "Password: ", but before every hidden question. */
void askpass_unwrap(char *question)
{
    char *closing =
        text_starts_with(question, SUDO_RS_OPENING SUDO_PROMPT_START) ? strstr(question, ":] ") : NULL;
    if (!closing)
        return;
    const char *kept = closing + strlen(":] ");
    if (strcmp(kept, "Password: ") == 0) {
        closing[1] = '\0';
        kept = question + strlen(SUDO_RS_OPENING);
    }
    memmove(question, kept, strlen(kept) + 1);
}

static void on_question(evutil_socket_t fd, short, void *arg)
{
    char question[NAME_SIZE] = "";
    union control control;
    struct iovec text = {.iov_base = question, .iov_len = sizeof(question) - 1};
    struct msghdr message = {
        .msg_iov = &text, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};
    if (recvmsg(fd, &message, MSG_CMSG_CLOEXEC) < 0)
        return;
    struct ucred sender = {};
    int reply_fd = read_control(&message, &sender);
    if (reply_fd < 0)
        return;
    askpass_unwrap(question);
    struct expected *expected = sender.pid > 0 ? find_expected(arg, parent_of(sender.pid)) : NULL;
    if (expected && is_roots_pipe(reply_fd) && fcntl(reply_fd, F_SETFL, O_NONBLOCK) == 0)
        expected->listener(expected->arg, question, reply_fd);
    else
        close(reply_fd);
}

struct askpass *askpass_new(struct event_base *base)
{
    struct askpass *askpass = xcalloc(1, sizeof(*askpass));
    askpass->base = base;
    if (readlink("/proc/self/exe", askpass->program, sizeof(askpass->program) - 1) < 0)
        askpass->program[0] = '\0';
    /* Where hosts share a home, another's install can replace the file just as this gate starts. */
    char *last_word = strrchr(askpass->program, ' ');
    if (last_word && strcmp(last_word, " (deleted)") == 0)
        *last_word = '\0';
    return askpass;
}

static bool start_listening(struct askpass *askpass)
{
    random_token(askpass->address);
    int fd = bound_socket(SOCK_DGRAM, abstract_address(askpass->address));
    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    askpass->readable = watch_readable(askpass->base, fd, on_question, askpass);
    return true;
}

bool askpass_add_variables(struct askpass *askpass, struct strlist *environment)
{
    if (askpass->program[0] != '/' || (!askpass->readable && !start_listening(askpass)))
        return false;
    strlist_adopt(environment, xasprintf("SUDO_ASKPASS=%s", askpass->program));
    /* Not -p, which would also replace the questions of PAM modules. */
    strlist_add(environment, "SUDO_PROMPT=" SUDO_PROMPT_START "%p:");
    strlist_adopt(environment, xasprintf(ASKPASS_VARIABLE "=%s", askpass->address));
    return true;
}

void askpass_expect(struct askpass *askpass, pid_t sudo, askpass_listener *listener, void *arg)
{
    struct expected *expected = xcalloc(1, sizeof(*expected));
    *expected = (struct expected){.sudo = sudo, .listener = listener, .arg = arg};
    LIST_INSERT_HEAD(&askpass->expected, expected, entry);
}

void askpass_forget(struct askpass *askpass, pid_t sudo)
{
    struct expected *expected = find_expected(askpass, sudo);
    if (expected)
        LIST_REMOVE(expected, entry);
    free(expected);
}

void askpass_free(struct askpass *askpass)
{
    close_watched(&askpass->readable);
    free(askpass);
}
