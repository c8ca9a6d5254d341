#include "core/admin/broker_setup.h"

#include "core/base/broker_protocol.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "hostsdb/allowlist.h"
#include "hostsdb/broker_file.h"
#include "transport/script.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The last rule that matches holds, so this one must sort behind a user's rule that asks for a password. */
#define RULE_PATH "/etc/sudoers.d/zz-fleetgate-broker"

/*
 * A log of input or output would hold the secret. A PAM session would give the command root's resource
 * limits. NOSETENV keeps the caller from naming another SUDO_UID.
 */
#define RULE(broker)                                                                                         \
    "Defaults!" broker " env_reset, !log_input, !log_output\n"                                               \
    "Defaults!" broker " !use_pty, !requiretty, !pam_session, !pam_setcred\n"                                \
    "ALL ALL=(root) NOPASSWD:NOSETENV: " broker "\n"

#define RULE_IN_SCRIPT RULE("$broker")

#define EXAMPLES                                                                                             \
    "# Commands that take a secret without a warning: a program and all its arguments on each line.\n"       \
    "# <name> stands for one argument that is not empty and does not start with a dash.\n"                   \
    "# Add lines with: fleetgate secret-allow PROGRAM ARG...\n"                                              \
    "#\n"                                                                                                    \
    "# /usr/bin/keepassxc-cli ls <database>\n"                                                               \
    "# /usr/bin/curl -q -sS -H @- https://api.example.org/v1/status\n"                                       \
    "# /usr/bin/docker login --username <user> --password-stdin registry.example.org\n"

static const char make_allowlist[] =
    "list=" ALLOWLIST_PATH "\n"
    "make_allowlist() {\n"
    "    test -e $list && return\n"
    "    (umask 022; mkdir -p ${list%/*} && printf %s '" EXAMPLES "' >$list) || fail \"cannot write $list\"\n"
    "}\n";

/* Whoever could replace the broker would be root through its rule, so the folders are checked first. */
static const char install_broker[] =
    "broker=" BROKER_INSTALL_PATH " packaged=" BROKER_PACKAGE_PATH " rule=" RULE_PATH "\n"
    "require_roots() {\n"
    "    test -z \"$(find -H \"$1\" -prune \\( ! -user 0 -o -perm -020 -o -perm -002 \\) -print)\" ||\n"
    "        fail \"others than root can change $1; mend that: sudo chown root $1; sudo chmod go-w $1\"\n"
    "    test \"$1\" = / || require_roots \"$(dirname \"$1\")\"\n"
    "}\n"
    "command -v visudo >/dev/null || fail 'visudo is missing; install sudo'\n"
    "sudo -l -U root >/dev/null || fail 'sudo does not work; mend /etc/sudoers with visudo'\n"
    "test ! -e $broker && test -f $packaged && test \"$(cksum <$packaged)\" = \"$1\" && broker=$packaged\n"
    "folder=${broker%/*}\n"
    "(umask 022; mkdir -p $folder) || fail \"cannot make $folder\"\n"
    "require_roots $folder; require_roots \"$(cd $folder && pwd -P)\"\n"
    "if test $broker = $packaged; then require_roots $broker; else\n"
    "    temporary=$folder/.fleetgate-broker.$$\n"
    "    receive $broker \"$1\"\n"
    "    try 'make the broker executable' chmod 755 $temporary\n"
    "    test \"$($temporary --version 2>&1 </dev/null)\" = \"$2\" ||\n"
    "        fail 'this broker does not run there; build fleetgate there, and run fleetgate install-broker'\n"
    "    try \"replace $broker\" mv -f $temporary $broker\n"
    "fi\n"
    "make_allowlist\n"
    "temporary=$rule.$$\n" /* sudo skips a name with a dot */
    "printf %s \"" RULE_IN_SCRIPT "\" >$temporary && chmod 440 $temporary || fail \"cannot write $rule\"\n"
    "why=$(visudo -cf $temporary 2>&1) || fail \"visudo refuses the rule: $why\"\n"
    "try \"replace $rule\" mv -f $temporary $rule\n"
    "sudo -l -U root | grep -q fleetgate-broker ||\n"
    "    fail \"sudo does not read $rule; with visudo, end /etc/sudoers with: @includedir ${rule%/*}\"\n";

static const char add_entry[] = "make_allowlist\n"
                                "temporary=$list.$$\n"
                                "list=$(readlink -f $list)\n"
                                "try \"copy $list\" cp -p \"$list\" $temporary\n"
                                "{ test -z \"$(tail -c 1 $temporary)\" || echo; cat; } >>$temporary ||\n"
                                "    fail \"cannot write $list\"\n"
                                "try \"replace $list\" mv -f $temporary \"$list\"\n";

bool broker_setup_read_program(struct buf *program, struct problem *problem)
{
    char *path = program_path("fleetgate-broker");
    if (path && access(path, F_OK) != 0) {
        free(path);
        path = program_path("../libexec/fleetgate-broker");
    }
    bool found = path && read_file(path, BROKER_SIZE_LIMIT, program);
    if (!found)
        problem_set(problem,
                    "cannot read the broker that came with fleetgate, %s: %s; install fleetgate again",
                    path ? path : "libexec/fleetgate-broker", strerror(errno));
    else if (!broker_version_matches(program))
        found = fail(problem, "%s is of another version than this fleetgate; install fleetgate again", path);
    free(path);
    return found;
}

void broker_setup_describe(struct buf *out)
{
    buf_puts(out, "install BROKER as " BROKER_INSTALL_PATH ", unless a package has put it in /usr/libexec\n"
                  "write " ALLOWLIST_PATH " with commented examples only, unless it exists\n"
                  "write " RULE_PATH ", checked with visudo:\n");
    for (const char *line = RULE("BROKER"); *line; line = strchr(line, '\n') + 1)
        buf_printf(out, "  %.*s\n", (int)strcspn(line, "\n"), line);
    buf_puts(out, "any account can then have the broker run a command as that same account, never as root\n");
}

static void add_script(struct strlist *argv, const char *script)
{
    strlist_add(argv, "/bin/sh");
    strlist_add(argv, "-c");
    strlist_adopt(argv, xasprintf("%s%s%s", script_helpers, make_allowlist, script));
    strlist_add(argv, "fleetgate");
}

void broker_setup_command(struct strlist *argv, const struct buf *program)
{
    struct buf cksum = {};
    script_cksum(&cksum, program);
    add_script(argv, install_broker);
    strlist_adopt(argv, buf_take(&cksum));
    strlist_adopt(argv, xstrndup(BROKER_BANNER, strcspn(BROKER_BANNER, "\n")));
}

void broker_setup_allow_command(struct strlist *argv)
{
    add_script(argv, add_entry);
}
