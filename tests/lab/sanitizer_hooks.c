/* Preloaded on every lab machine when the build is sanitized. Options in the environment would not survive
 * sshd and sudo, and a gate's standard error is seen by nobody, so reports go to files in REPORTS. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REPORTS "/var/log/sanitizer"

__attribute__((weak)) void __ubsan_get_current_report_data(const char **kind, const char **message,
                                                           const char **file, unsigned *line,
                                                           unsigned *column, char **address);

const char *__asan_default_options(void)
{
    return "log_path=" REPORTS "/asan:log_exe_name=1:verify_asan_link_order=0:handle_abort=1:handle_sigill=1";
}

/* Called just before the leak check, which must ptrace the process and so needs it dumpable. */
int __lsan_is_turned_off(void)
{
    return prctl(PR_SET_DUMPABLE, 1) != 0;
}

/* GCC's UBSan ignores log_path when ASan is loaded too. */
void __ubsan_on_report(void)
{
    const char *kind, *message, *file;
    unsigned line, column;
    char *address;
    char path[64];

    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    snprintf(path, sizeof path, REPORTS "/ubsan.%d", getpid());
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    dprintf(fd, "%s:%u:%u: %s: %s\n", file, line, column, kind, message);
    close(fd);
}
