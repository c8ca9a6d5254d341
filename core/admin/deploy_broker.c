#include "core/admin/deploy_broker.h"

#include "core/admin/broker_setup.h"
#include "core/admin/confirm.h"
#include "core/base/text.h"
#include "hostsdb/hostset.h"
#include "transport/shell.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define EXIT_WANTS_PASSWORD 70
#define EXIT_REJECTED 71

/*
 * The first line of input is the password, or empty. sudo first gets that line alone, as it would otherwise
 * take the program that follows for further attempts, and lock the account. It may keep no ticket.
 */
static const char as_root_script[] =
    "unset password; IFS= read -r password\n"
    "if test \"$(id -u)\" = 0; then \"$@\" || exit 1; exit 0; fi\n"
    "if test -n \"$password\"; then\n"
    "    printf '%s\\n' \"$password\" | sudo -S -p '' -v >/dev/null 2>&1 || exit 71\n"
    "    { printf '%s\\n' \"$password\"; cat; } | sudo -k -S -p '' -- \"$@\" || exit 1; exit 0\n"
    "elif ! why=$(sudo -n /bin/sh -c : 2>&1 </dev/null); then\n"
    "    case $why in *' is required'*) exit 70 ;; *) fail \"$why\" ;; esac\n"
    "fi\n"
    "sudo -n -- \"$@\" || exit 1\n";

struct attempt {
    struct fleet_host *host;
    bool wants_password;
    bool rejected;
};

struct round {
    struct attempt *attempts; /* one for each host of the fleet */
    struct fleet_host *hosts;
    size_t count;
    const struct fleet_host *only; /* NULL: all at once */
    struct buf script;
    struct buf input;
};

bool deploy_broker_plan(struct fleet_host *host, const char *architecture)
{
    struct utsname machine = {};
    uname(&machine);
    if (strcmp(architecture, machine.machine) != 0) {
        fleet_fail(host,
                   "its architecture is %.40s, and this broker is for %s; build fleetgate there and run "
                   "fleetgate install-broker, or deploy without --broker",
                   architecture, machine.machine);
        return false;
    }
    struct buf changes = {};
    broker_setup_describe(&changes);
    fleet_note(host, "set up the broker, as root through sudo:");
    text_escape_lines(&host->report, "  ", buf_text(&changes));
    buf_free(&changes);
    return true;
}

static void on_result(void *arg, const struct script_result *result)
{
    struct attempt *attempt = arg;
    bool ended = result->outcome == OUTCOME_OK;
    attempt->wants_password = ended && result->exit_code == EXIT_WANTS_PASSWORD;
    attempt->rejected = ended && result->exit_code == EXIT_REJECTED;
    if (ended && result->exit_code == 0)
        fleet_note(attempt->host, "set up the broker");
    else if (!attempt->wants_password)
        fleet_fail(attempt->host, "the broker is not set up: %s",
                   attempt->rejected ? "sudo rejected the password, or this user; deploy again"
                                     : result->output);
    fleet_done(attempt->host);
}

static void start(struct fleet_host *host, void *arg)
{
    struct round *round = arg;
    struct attempt *attempt = &round->attempts[host - round->hosts];
    attempt->host = host;
    if (route_is_local(host->route) || (round->only && round->only != host))
        fleet_done(host);
    else
        script_run(fleet_transport(host->fleet), host->route, round->script.data, &round->input, on_result,
                   attempt);
}

/* The room is made first, so that no copy of the password is left behind by growing. */
static void set_input(struct round *round, const struct secret *password, const struct buf *program)
{
    buf_truncate(&round->input, 0);
    buf_reserve(&round->input, SECRET_LIMIT + 1 + program->len);
    if (password)
        buf_add(&round->input, password->data, password->len);
    buf_putc(&round->input, '\n');
    buf_add(&round->input, program->data, program->len);
}

/* NULL, with no problem, if no host wants one. */
static struct secret *ask_once(const struct round *round, struct problem *problem)
{
    struct strlist names = {};
    for (size_t i = 0; i < round->count; i++)
        if (round->attempts[i].wants_password)
            strlist_add(&names, round->hosts[i].name);
    char *folded = hostset_fold(&names);
    char *question = xasprintf("sudo password for %s: ", folded);
    struct secret *password = names.count > 0 ? ask_password(question, problem) : NULL;
    free(question);
    free(folded);
    strlist_free(&names);
    return password;
}

/* One host at a time, and none after a rejection, so that one typo cannot lock an account. */
static void retry_with_password(struct round *round, const struct buf *program, struct fleet *fleet)
{
    struct problem stopped = {""};
    struct secret *password = ask_once(round, &stopped);
    set_input(round, password, program);
    secret_free(password);
    for (size_t i = 0; i < round->count; i++) {
        struct attempt *attempt = &round->attempts[i];
        if (attempt->wants_password && !stopped.text[0]) {
            round->only = attempt->host;
            fleet_run(fleet, start, round);
            if (attempt->rejected)
                problem_set(&stopped, "%s rejected the password, so it was sent no further",
                            attempt->host->name);
        }
        if (attempt->wants_password)
            fleet_fail(attempt->host, "the broker is not set up: %s", stopped.text);
    }
    explicit_bzero(round->input.data, round->input.len);
}

void deploy_broker(const struct buf *program, struct fleet *fleet)
{
    struct round round = {};
    round.hosts = fleet_hosts(fleet, &round.count);
    round.attempts = xcalloc(round.count, sizeof(*round.attempts));
    struct strlist argv = {};
    broker_setup_command(&argv, program);
    buf_puts(&round.script, "set --");
    shell_add_words(&round.script, &argv);
    buf_printf(&round.script, "\n%s", as_root_script);

    set_input(&round, NULL, program);
    fleet_run(fleet, start, &round);
    retry_with_password(&round, program, fleet);

    strlist_free(&argv);
    buf_free(&round.script);
    buf_free(&round.input);
    free(round.attempts);
}
