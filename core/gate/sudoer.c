#include "core/gate/sudoer.h"

#include "core/base/files.h"
#include "core/gate/askpass.h"
#include "core/gate/descriptors.h"
#include "core/gate/programs.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct sudoer_check {
    struct runtime *runtime;
    sudoer_handler *handler;
    void *arg;
    pid_t pid; /* 0 once it is reaped */
    int errors;
    int reply_fd;
};

/* sudo is killed at its question, which unlike `sudo -n` leaves no failure in its log or in root's mail. */
static void on_question(void *arg, const char *, int reply_fd)
{
    struct sudoer_check *check = arg;
    close_slot(&check->reply_fd);
    check->reply_fd = reply_fd;
    kill(check->pid, SIGKILL);
}

static void on_ended(void *arg, const struct child_end *)
{
    struct sudoer_check *check = arg;
    askpass_forget(check->runtime->askpass, check->pid);
    check->pid = 0;
    struct buf errors = {};
    if (lseek(check->errors, 0, SEEK_SET) == 0)
        read_all(check->errors, KIB, &errors);
    bool refused = strstr(buf_text(&errors), " may not run sudo on ") != NULL;
    check->runtime->is_sudoer = !refused;
    check->handler(check->arg, refused ? errors.data : NULL);
    buf_free(&errors);
}

struct sudoer_check *sudoer_check_start(struct runtime *runtime, sudoer_handler *handler, void *arg)
{
    if (runtime->is_sudoer)
        return NULL;
    struct sudoer_check *check = xcalloc(1, sizeof(*check));
    *check = (struct sudoer_check){
        .runtime = runtime, .handler = handler, .arg = arg, .errors = memfd_create("errors", MFD_CLOEXEC)};
    /* With -k it keeps away from the ticket, whose lock the sudo that asked is holding. */
    const char *const argv[] = {"sudo", "-Akv", NULL};
    char *path = program_find("sudo");
    struct strlist environment = {};
    if (path && check->errors > 0 && askpass_add_variables(runtime->askpass, &environment)) {
        struct child_spec spec = {
            .path = path,
            .argv = (char *const *)argv,
            .environment = environment.items,
            .fds[STDERR_FILENO] = check->errors,
            .ended = on_ended,
            .arg = check,
        };
        check->pid = child_spawn(runtime->children, &spec, &(struct spawn_failure){});
    }
    strlist_free(&environment);
    free(path);
    if (check->pid == 0) {
        sudoer_check_stop(check);
        return NULL;
    }
    askpass_expect(runtime->askpass, check->pid, on_question, check);
    return check;
}

void sudoer_check_stop(struct sudoer_check *check)
{
    if (!check)
        return;
    if (check->pid != 0) {
        kill(check->pid, SIGKILL);
        child_forget(check->runtime->children, check->pid);
        askpass_forget(check->runtime->askpass, check->pid);
    }
    close_slot(&check->errors);
    close_slot(&check->reply_fd);
    free(check);
}
