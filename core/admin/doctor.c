/* fleetgate doctor: fixed read-only checks on each host, each with its mend. */
#include "core/admin/commands.h"
#include "core/admin/survey.h"
#include "core/base/version.h"
#include "hostsdb/policy.h"

#include <stdio.h>
#include <string.h>

/* With -k, sudo neither uses nor renews a ticket; -l and -v run no command. */
static const char sudo_script[] =
    "if ! command -v sudo >/dev/null; then field sudo missing\n"
    "elif rules=$(sudo -k -n -l 2>&1 </dev/null) && rules=$(echo \"$rules\" | grep -v fleetgate-broker); then\n"
    "    case $rules in\n"
    "    *[!!]requiretty*) field sudo refused; field sudo-reason 'sudoers has requiretty' ;;\n"
    "    *'NOPASSWD: ALL'* | *'!authenticate'*) field sudo free ;;\n"
    "    *NOPASSWD*) field sudo partly-free ;;\n"
    "    *'  ('*) field sudo password ;;\n"
    "    *) field sudo refused; field sudo-reason 'sudoers has no rule for the login user' ;;\n"
    "    esac\n"
    "elif why=$(sudo -k -n -v 2>&1 </dev/null); then field sudo password\n"
    "else\n"
    "    case $why in *' is required'*) field sudo password ;; *) field sudo refused ;; esac\n"
    "    field sudo-reason \"$why\"\n"
    "fi\n"
    "command -v pkexec >/dev/null && field pkexec yes\n"
    "for group in $(id -Gn); do case $group in docker | lxd | incus-admin | disk) field root-group $group ;; esac; done\n";

struct findings {
    struct survey survey;
    struct buf sudo;
    struct buf sudo_reason;
    struct buf root_group;
    bool has_pkexec;
};

#define ROW(verdict, check) verdict " " check " "
#define OK(check) ROW("ok  ", check)
#define WARN(check) ROW("warn", check)
#define FAIL(check) ROW("FAIL", check)
#define MEND "     mend:       "

static bool sudo_is(const struct findings *findings, const char *kind)
{
    return strcmp(buf_text(&findings->sudo), kind) == 0;
}

static void check_gate(struct fleet_host *host, const struct survey *survey)
{
    if (survey->gate_is_current) {
        fleet_note(host, OK("gate       ") "version " FLEETGATE_VERSION " at %s", buf_text(&survey->gate));
        return;
    }
    if (survey->gate.len == 0)
        fleet_fail(host, FAIL("gate       ") "not installed");
    else
        fleet_fail(host, FAIL("gate       ") "%s is not version " FLEETGATE_VERSION "; it says: %.200s",
                   survey->gate.data, buf_text(&survey->version));
    fleet_note(host, MEND "%s",
               route_is_local(host->route) ? "install fleetgate again" : "fleetgate deploy HOSTS");
}

static void check_eligibility(struct fleet_host *host, const struct survey *survey)
{
    bool eligible = js_bool(survey->policy, "unattended_eligible");
    if (survey->policy_problem.len > 0)
        fleet_fail(host, FAIL("policy     ") "%s", survey->policy_problem.data);
    else if (!survey->policy)
        fleet_note(host, WARN("eligibility") "not known without a gate");
    else if (route_is_local(host->route) || survey->is_root)
        fleet_note(host, OK("eligibility") "does not matter: %s, every command needs the key",
                   survey->is_root ? "with root as the login user" : "on this machine");
    else
        fleet_note(host, OK("eligibility") "%s (to change: %s)",
                   eligible ? "eligible: the key a can grant unprivileged commands"
                            : "not eligible: every command needs the key",
                   survey->has_system_policy ? "edit " SYSTEM_POLICY_PATH " there"
                   : eligible                ? "deploy --unattended-eligible no"
                                             : "deploy --unattended-eligible yes");
}

static void check_escalation(struct fleet_host *host, const struct findings *findings)
{
    const char *escalation = js_string(findings->survey.policy, "escalation");
    bool uses_pkexec = escalation && strcmp(escalation, "pkexec") == 0;
    if (findings->survey.is_root) {
        fleet_note(host, OK("sudo       ") "not needed: the login user is root");
    } else if (uses_pkexec && findings->has_pkexec) {
        fleet_note(host,
                   OK("sudo       ") "not used: the policy chooses pkexec, whose rules are not checked");
    } else if (uses_pkexec || sudo_is(findings, "missing")) {
        fleet_fail(host, FAIL("sudo       ") "%s is not installed, so no privileged command can run",
                   uses_pkexec ? "pkexec" : "sudo");
        fleet_note(host, MEND "install it there, or change \"escalation\" in the host's policy");
    } else if (sudo_is(findings, "refused")) {
        fleet_fail(host, FAIL("sudo       ") "no privileged command can run: %.300s",
                   buf_text(&findings->sudo_reason));
        fleet_note(host, MEND "with visudo there, give the login user a rule, without requiretty");
    } else {
        fleet_note(host, OK("sudo       ") "%s",
                   sudo_is(findings, "free")          ? "needs no password (NOPASSWD)"
                   : sudo_is(findings, "partly-free") ? "needs no password for some commands (NOPASSWD)"
                                                      : "asks for a password");
    }
}

/* This check got in with no key press and no password, and so can anything else in this account. */
static void check_bypass(struct fleet_host *host, const struct findings *findings)
{
#define AROUND WARN("bypass     ") "an agent with a shell in this account can get around the gate"
    const char *also = "";
    if (findings->survey.is_root) {
        fleet_note(host, AROUND ", as root: it is the login user");
        also = ", and log in as an ordinary user";
    } else if (sudo_is(findings, "free") || sudo_is(findings, "partly-free")) {
        fleet_note(host, AROUND ", as root: no sudo password guards %s",
                   sudo_is(findings, "free") ? "it" : "some commands");
        also = ", or make sudo ask for a password";
    } else if (findings->root_group.len > 0) {
        fleet_note(host, AROUND ", as root: the group %.40s gives it", findings->root_group.data);
        also = ", or take the login user out of that group";
    } else {
        fleet_note(host, AROUND " as the login user; %s",
                   sudo_is(findings, "password") ? "only the sudo password guards root"
                                                 : "sudo does not give it root");
    }
    fleet_note(host, MEND "keep the agent in an account of its own (fleetgate --client USER)%s", also);
}

static void check_host(struct fleet_host *host, const char *output)
{
    struct findings findings = {};
    struct buf flag = {};
    survey_read(&findings.survey, output);
    script_field(output, "sudo", &findings.sudo);
    script_field(output, "sudo-reason", &findings.sudo_reason);
    script_field(output, "root-group", &findings.root_group);
    findings.has_pkexec = script_field(output, "pkexec", &flag);

    check_gate(host, &findings.survey);
    check_eligibility(host, &findings.survey);
    check_escalation(host, &findings);
    check_bypass(host, &findings);

    survey_free(&findings.survey);
    buf_free(&findings.sudo);
    buf_free(&findings.sudo_reason);
    buf_free(&findings.root_group);
    buf_free(&flag);
}

static void on_examined(void *arg, const struct script_result *result)
{
    struct fleet_host *host = arg;
    if (result->outcome == OUTCOME_HOST_KEY) {
        fleet_fail(host, FAIL("host key   ") "%s", result->output);
    } else if (result->outcome != OUTCOME_OK) {
        fleet_fail(host, FAIL("login      ") "%s", result->output);
    } else {
        if (route_is_local(host->route)) {
            fleet_note(host, OK("login      ") "not needed: this machine");
        } else {
            fleet_note(host, OK("host key   ") "trusted");
            fleet_note(host, OK("login      ") "works");
        }
        check_host(host, result->output);
    }
    fleet_done(host);
}

static void examine(struct fleet_host *host, void *)
{
    struct buf script = {};
    survey_script(&script, host->route);
    buf_puts(&script, sudo_script);
    script_run(fleet_transport(host->fleet), host->route, script.data, NULL, on_examined, host);
    buf_free(&script);
}

static int doctor(const struct invocation *invocation)
{
    struct fleet *fleet = fleet_open(invocation);
    if (!fleet)
        return EXIT_USAGE;
    fleet_run(fleet, examine, NULL);
    int status = fleet_print(fleet, strlen("  " MEND));
    fleet_free(fleet);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Check hosts, and say how to mend what is wrong",
    .operands = "[HOSTS]",
    .operand_kind = ARGUMENT_HOSTS,
    .most_operands = ANY_NUMBER,
    .description =
        "Checks each host's key, the login, the gate's version, eligibility, sudo, and whether an agent in "
        "this account could get around the gate. It changes nothing, and needs no console. Without HOSTS, "
        "it checks every host in hosts.json, or else this machine.\n"
        "Exits 1 if a check says FAIL; a warning alone gives 0.",
    .options = (const struct command_option[]){CONFIG_OPTION, SSH_CONFIG_OPTION, {}},
    .examples =
        (const struct command_example[]){
            {"Check a group", "fleetgate doctor @web"},
            {},
        },
    .run = doctor,
};
