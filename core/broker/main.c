/*
 * fleetgate-broker runs one command as the user who called sudo, with a secret that the user's other
 * processes cannot reach (C14). The kernel lets one process inspect another only if their group ids match
 * too, so the command gets a group id that no process has had.
 *
 * Anyone may call it. While it is root it reads no descriptor of the caller's, opens no path that the caller
 * chose, and prints only its own words.
 */
#include "core/base/broker_protocol.h"
#include "core/base/system_path.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above the ranges of useradd, sssd and systemd's containers, and below 2^31, which some programs misread. */
#define FIRST_GID 2001000000U
#define LAST_GID 2147000000U
#define GIDS_PER_SYNC 1000U
/* It must outlast a boot: a set-group-id file could carry an old id into the next one. */
#define COUNTER_FOLDER "/var/lib/fleetgate"
#define COUNTER_NAME "broker-gid"

#define WAIT_SECONDS 10
#define FEWEST_FILES 32
#define EXIT_REFUSED 125

struct call {
    bool on_fd;
    char **variables; /* up to `command` */
    char **command;
};

struct counter {
    uint32_t last_gid;
    char boot_id[36];
};

[[noreturn]] static void refuse(const char *why)
{
    fprintf(stderr, "fleetgate-broker: %s\n", why);
    _exit(EXIT_REFUSED);
}

static void must(bool done, const char *what)
{
    if (done)
        return;
    fprintf(stderr, "fleetgate-broker: cannot %s: %s\n", what, strerror(errno));
    _exit(EXIT_REFUSED);
}

static struct call read_arguments(int count, char **words)
{
    if (count < 4)
        refuse("only fleetgated starts this program; use fleetgate secret-run");
    if (strcmp(words[1], BROKER_PROTOCOL) != 0)
        refuse("the gate is of another version; run fleetgate install-broker");
    struct call call = {.on_fd = strcmp(words[2], "fd") == 0, .variables = words + 3, .command = words + 3};
    if (!call.on_fd && strcmp(words[2], "stdin") != 0)
        refuse("the secret goes to stdin or fd");
    while (*call.command && **call.command != '/' && strchr(*call.command, '='))
        call.command++;
    if (!*call.command || **call.command != '/')
        refuse("the program needs an absolute path");
    return call;
}

/* The rule has env_reset and NOSETENV, so SUDO_UID is sudo's word and not the caller's. */
static const struct passwd *find_caller(void)
{
    const char *text = getenv("SUDO_UID");
    if (getuid() != 0 || geteuid() != 0 || !text)
        refuse("this program must be started through sudo");
    size_t digits = strspn(text, "0123456789");
    unsigned long long uid = strtoull(text, NULL, 10);
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): strspn stays within the string */
    if (digits == 0 || digits > 10 || text[digits] != '\0' || uid == 0 || uid >= (uid_t)-1)
        refuse("the caller must be an account other than root");
    const struct passwd *caller = getpwuid((uid_t)uid);
    if (!caller)
        refuse("the caller has no account");
    return caller;
}

/* The caller sets these. Half a write could turn the counter back, and libc hides a file it cannot open. */
static void require_room(void)
{
    struct rlimit size;
    struct rlimit files;
    must(getrlimit(RLIMIT_FSIZE, &size) == 0 && getrlimit(RLIMIT_NOFILE, &files) == 0, "read its limits");
    if (size.rlim_cur < sizeof(struct counter) || files.rlim_cur < FEWEST_FILES)
        refuse("the limit on file sizes or on open files is too low");
}

static void require_private(int fd)
{
    struct stat status = {.st_uid = (uid_t)-1};
    must(fd >= 0 && fstat(fd, &status) == 0, "open " COUNTER_FOLDER "/" COUNTER_NAME);
    if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
        refuse("only root may be able to write " COUNTER_FOLDER " and its files; mend their owner and mode");
}

static int lock_counter(void)
{
    mkdir(COUNTER_FOLDER, 0755); /* a failure shows in the next call */
    int folder = open(COUNTER_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    require_private(folder);
    int fd = openat(folder, COUNTER_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    require_private(fd);
    close(folder);
    /* Another caller may have frozen its broker, through a cgroup, while that held the lock. */
    for (int waited_ms = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; waited_ms++) {
        must(errno == EWOULDBLOCK && waited_ms < WAIT_SECONDS * 1000, "lock the counter of group ids");
        usleep(1000);
    }
    return fd;
}

/* One write in GIDS_PER_SYNC waits for the disk. A new boot skips the ids whose record may have been lost. */
static gid_t take_next_gid(void)
{
    struct counter old = {.last_gid = FIRST_GID};
    struct counter new;
    int boot = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    must(boot >= 0 && read(boot, new.boot_id, sizeof(new.boot_id)) == sizeof(new.boot_id),
         "read the boot id");
    close(boot);

    int fd = lock_counter();
    ssize_t got = pread(fd, &old, sizeof(old), 0);
    if ((got != 0 && got != sizeof(old)) || old.last_gid < FIRST_GID ||
        old.last_gid > LAST_GID - GIDS_PER_SYNC)
        refuse(COUNTER_FOLDER "/" COUNTER_NAME " is damaged or used up; see docs/secrets.md");
    new.last_gid = old.last_gid + 1;
    if (memcmp(old.boot_id, new.boot_id, sizeof(new.boot_id)) != 0)
        new.last_gid = (old.last_gid / GIDS_PER_SYNC + 1) * GIDS_PER_SYNC;
    must(pwrite(fd, &new, sizeof(new), 0) == sizeof(new), "write " COUNTER_FOLDER "/" COUNTER_NAME);
    must(new.last_gid % GIDS_PER_SYNC != 0 || fsync(fd) == 0, "save " COUNTER_FOLDER "/" COUNTER_NAME);
    close(fd);
    return new.last_gid;
}

/* newgidmap hands the ranges in /etc/subgid, NAME:FIRST:COUNT, to their users. */
static bool is_delegated(gid_t gid)
{
    FILE *ranges = fopen("/etc/subgid", "re");
    must(ranges || errno == ENOENT, "read /etc/subgid");
    if (!ranges)
        return false;
    bool delegated = false;
    char line[1024];
    while (!delegated && fgets(line, sizeof(line), ranges)) {
        char *field = strchr(line, ':');
        unsigned long long first = field ? strtoull(field + 1, &field, 0) : 0;
        delegated = field && *field == ':' && gid >= first && gid - first < strtoull(field + 1, NULL, 0);
    }
    fclose(ranges);
    return delegated;
}

static gid_t take_unused_gid(void)
{
    gid_t gid = take_next_gid();
    if (getgrgid(gid) || is_delegated(gid))
        refuse("a group or /etc/subgid uses the broker's group ids, 2001000000 to 2147000000; move it");
    return gid;
}

/* The command can open it again as /dev/stdin or /dev/fd/3, through its group, and cannot change its mode. */
static void make_channel(int channel[2], gid_t gid)
{
    must(pipe2(channel, O_CLOEXEC) == 0 && fchown(channel[0], 0, gid) == 0 && fchmod(channel[0], 0440) == 0,
         "make the secret's pipe under a group id of its own");
}

static void become(const struct passwd *caller, gid_t gid)
{
    /* A neighbour may still send SIGQUIT. A limit of 1 also stops dumps that are piped to a collector. */
    const struct rlimit one_byte = {1, 1};
    const struct rlimit none = {0, 0};
    must(setrlimit(RLIMIT_CORE, &one_byte) == 0 || setrlimit(RLIMIT_CORE, &none) == 0, "forbid core dumps");

    uid_t uid = caller->pw_uid;
    must(initgroups(caller->pw_name, caller->pw_gid) == 0, "take the caller's groups");
    must(setresgid(gid, gid, gid) == 0, "take a new group id");
    must(setresuid(uid, uid, uid) == 0, "become the caller");
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0, "become non-dumpable");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "set no_new_privs");
}

static void prove_dropped(uid_t uid, gid_t gid)
{
    uid_t uids[3];
    gid_t gids[3];
    must(getresuid(&uids[0], &uids[1], &uids[2]) == 0 && getresgid(&gids[0], &gids[1], &gids[2]) == 0,
         "read its own ids");
    for (int i = 0; i < 3; i++)
        if (uids[i] != uid || gids[i] != gid)
            refuse("privilege was not dropped");
    if (setuid(0) == 0 || seteuid(0) == 0 || setgid(0) == 0 || setegid(0) == 0)
        refuse("privilege could be regained");
}

static void set_environment(const struct passwd *caller, const struct call *call)
{
    must(clearenv() == 0 && setenv("PATH", SYSTEM_PATH, 1) == 0 && setenv("HOME", caller->pw_dir, 1) == 0 &&
             setenv("USER", caller->pw_name, 1) == 0 && setenv("LOGNAME", caller->pw_name, 1) == 0 &&
             setenv("SHELL", caller->pw_shell, 1) == 0,
         "build the environment");
    for (char **variable = call->variables; variable < call->command; variable++)
        must(putenv(*variable) == 0, "build the environment");
}

static bool tell_gate(int gate, char word, int error)
{
    return send(gate, (char[]){word, (char)error}, 2, MSG_NOSIGNAL) == 2;
}

/*
 * Moves the secret into the pipe, and returns the descriptor that came with it, or -1. Where sudo logs input,
 * it puts a pipe in the socket's place; the gate then hears nothing, and sends no secret.
 */
static int receive_secret(int gate, int channel)
{
    const struct timeval wait = {.tv_sec = WAIT_SECONDS};
    if (setsockopt(gate, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait)) != 0 ||
        !tell_gate(gate, BROKER_READY, 0))
        refuse("its input is not a gate's socket; if sudo logs input, run fleetgate install-broker");

    char secret[BROKER_PACKET_LIMIT];
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec part = {secret, sizeof(secret)};
    struct msghdr packet = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
    ssize_t length = recvmsg(gate, &packet, MSG_CMSG_CLOEXEC);
    if (length <= 0 || (packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        refuse("no whole secret arrived");
    must(write(channel, secret, (size_t)length) == length && close(channel) == 0, "pass the secret on");
    explicit_bzero(secret, sizeof(secret));

    int input = -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        memcpy(&input, CMSG_DATA(header), sizeof(input));
    return input;
}

/* Leaves 0 to 3 open and nothing else, so that no later descriptor lands on one of the command's. */
static void tidy_descriptors(void)
{
    for (int fd = 0; fd < BROKER_SECRET_FD; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            _exit(EXIT_REFUSED);
    closefrom(BROKER_SECRET_FD);
    must(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) == BROKER_SECRET_FD, "reserve a descriptor");
}

int main(int count, char **words)
{
    if (count == 2 && strcmp(words[1], "--version") == 0)
        return write(STDOUT_FILENO, BROKER_BANNER, strlen(BROKER_BANNER)) < 0;

    /* Ctrl-Z must not stop it while it holds the counter's lock. */
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    umask(022);
    tidy_descriptors();
    const struct call call = read_arguments(count, words);
    const struct passwd *caller = find_caller();
    require_room();
    const gid_t gid = take_unused_gid();
    int channel[2];
    make_channel(channel, gid);
    become(caller, gid);
    prove_dropped(caller->pw_uid, gid);

    /* From here on it can do nothing that the caller could not. */
    sigemptyset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    set_environment(caller, &call);
    int gate = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    int input = receive_secret(gate, channel[1]);
    bool connected = call.on_fd ? dup2(input, STDIN_FILENO) >= 0 && dup2(channel[0], BROKER_SECRET_FD) >= 0
                                : dup2(channel[0], STDIN_FILENO) >= 0;
    if (connected)
        execv(call.command[0], call.command);
    tell_gate(gate, BROKER_FAILED, errno);
    return EXIT_REFUSED;
}
