/* fleetgate deploy: look at each host, show the plan, and after the key carry it out. */
#include "core/admin/broker_setup.h"
#include "core/admin/commands.h"
#include "core/admin/confirm.h"
#include "core/admin/deploy_broker.h"
#include "core/admin/policy_edit.h"
#include "core/admin/survey.h"
#include "core/base/text.h"
#include "core/wire/greeting.h"
#include "hostsdb/document.h"
#include "hostsdb/policy.h"
#include "transport/gate_image.h"
#include "transport/install.h"

#include <stdlib.h>
#include <string.h>

#define WRAP_INDENT 6
#define FILE_MARK "\nhosts.json follows\n"

/* Finds the file as the gate does. */
#define FIND_FILE                                                                                            \
    "case $XDG_CONFIG_HOME in /*) folder=$XDG_CONFIG_HOME ;; *) folder=$HOME/.config ;; esac\n"              \
    "folder=$folder/fleetgate; file=$folder/" DOCUMENT_NAME "\n"

static const char read_script[] = FIND_FILE
    "test -e \"$file\" || test -h \"$file\" || exit 0\n"
    "test -f \"$file\" && test -r \"$file\" || fail \"failure $file is not a file that this account can read\"\n"
    "printf '" FILE_MARK "'; cat \"$file\"\n";

/*
 * Copying the old file first keeps its mode and group. A symbolic link stays one. Hosts may share a home, so
 * another may already have made the same change.
 */
static const char write_script[] = FIND_FILE
    "now=none; test -e \"$file\" && now=$(cksum <\"$file\")\n"
    "test \"$now\" = \"$old\" || test \"$now\" = \"$new\" || fail 'hosts.json has changed since the plan was shown; deploy again'\n"
    "try 'make the folder of hosts.json' mkdir -p \"$folder\"\n"
    "test -h \"$file\" && file=$(readlink -f \"$file\")\n"
    "temporary=$file.$(uname -n).$$\n"
    "if test \"$old\" != none; then\n"
    "    test -w \"$file\" || fail 'cannot write hosts.json: it is read-only for this account'\n"
    "    try 'write hosts.json' cp -p \"$file\" \"$temporary\"\n"
    "fi\n"
    "receive hosts.json \"$new\"\n"
    "try 'replace hosts.json' mv -f \"$temporary\" \"$file\"\n";

struct deployment {
    const char *eligible;     /* "yes", "no" or NULL */
    const struct buf *broker; /* the program; NULL without --broker */
};

struct plan {
    const struct deployment *deployment;
    struct survey survey;
    bool installs_gate;
    bool edits_policy;
    bool sets_up_broker;
    struct buf old_cksum;
    struct buf new_file;
};

static bool wants_eligible(const struct plan *plan)
{
    return strcmp(plan->deployment->eligible, "yes") == 0;
}

static void plan_gate(struct fleet_host *host, struct plan *plan)
{
    const struct survey *survey = &plan->survey;
    struct problem problem;
    const struct gate_image *image =
        gate_image_for(fleet_transport(host->fleet), buf_text(&survey->architecture), &problem);
    bool other_build = image && survey->cksum.len > 0 && strcmp(survey->cksum.data, image->cksum.data) != 0;
    if (survey->gate_is_current && !other_build) {
        fleet_note(host, "the gate is up to date: " FLEETGATE_VERSION " at %s", buf_text(&survey->gate));
    } else if (!image) {
        fleet_fail(host, "%s", problem.text);
    } else {
        plan->installs_gate = true;
        fleet_note(host, "install the gate, version " FLEETGATE_VERSION ", as ~/" GATE_FOLDER_IN_HOME
                         "/fleetgated");
        if (survey->gate.len > 0)
            fleet_note(host, "  it takes over from %s (%.100s)", survey->gate.data,
                       survey->gate_is_current ? "another build" : buf_text(&survey->version));
    }
}

/* `file` is NULL if the host has none. */
static void plan_policy(struct fleet_host *host, struct plan *plan, const char *file, size_t length)
{
    struct buf old = {};
    struct problem problem;
    if (file) {
        buf_add(&old, file, length);
        script_cksum(&plan->old_cksum, &old);
    } else {
        buf_puts(&old, "{\n  \"policy\": {}\n}\n");
        buf_puts(&plan->old_cksum, "none");
    }
    if (!policy_edit(&old, wants_eligible(plan), &plan->new_file, &problem))
        fleet_fail(host, "mend its hosts.json first: %s", problem.text);
    else if (strcmp(old.data, plan->new_file.data) == 0)
        fleet_note(host, "its hosts.json already says unattended eligible: %s", plan->deployment->eligible);
    else
        plan->edits_policy = true;
    if (plan->edits_policy)
        fleet_note(host, "set unattended_eligible to %s in its hosts.json%s",
                   wants_eligible(plan) ? "true" : "false",
                   wants_eligible(plan) ? ": the key a can then grant unprivileged commands there" : "");
    if (plan->survey.has_system_policy)
        fleet_note(host, "  the root-owned " SYSTEM_POLICY_PATH " overrides that file");
    buf_free(&old);
}

static void on_surveyed(void *arg, const struct script_result *result)
{
    struct fleet_host *host = arg;
    struct plan *plan = host->data;
    struct buf failure = {};
    const char *mark = strstr(result->output, FILE_MARK);
    const char *file = mark ? mark + strlen(FILE_MARK) : NULL;
    char *fields = xstrndup(result->output, mark ? (size_t)(mark - result->output) : result->length);
    if (result->outcome != OUTCOME_OK || result->exit_code != 0) {
        fleet_fail(host, "%s", script_field(fields, "failure", &failure) ? failure.data : fields);
    } else {
        survey_read(&plan->survey, fields);
        if (plan->deployment->eligible)
            plan_policy(host, plan, file, file ? result->length - (size_t)(file - result->output) : 0);
        if (!host->failed)
            plan_gate(host, plan);
        if (!host->failed && plan->deployment->broker)
            plan->sets_up_broker = deploy_broker_plan(host, buf_text(&plan->survey.architecture));
    }
    buf_free(&failure);
    free(fields);
    fleet_done(host);
}

static void start_survey(struct fleet_host *host, void *)
{
    const struct plan *plan = host->data;
    if (route_is_local(host->route)) {
        fleet_note(
            host,
            "this machine, where deploy changes nothing: its gate comes with fleetgate, eligibility has "
            "no effect, and fleetgate install-broker sets up the broker");
        fleet_done(host);
        return;
    }
    struct buf script = {};
    survey_script(&script, host->route);
    buf_puts(&script, plan->deployment->eligible ? read_script : "");
    script_run(fleet_transport(host->fleet), host->route, script.data, NULL, on_surveyed, host);
    buf_free(&script);
}

static void on_gate_installed(void *arg, enum outcome outcome, const char *message)
{
    struct fleet_host *host = arg;
    if (outcome == OUTCOME_OK)
        fleet_note(host, "installed the gate, version " FLEETGATE_VERSION);
    else
        fleet_fail(host, "the gate is not installed: %s", message);
    fleet_done(host);
}

static void start_gate(struct fleet_host *host, void *)
{
    const struct plan *plan = host->data;
    if (plan->installs_gate)
        install_gate(fleet_transport(host->fleet), host->route, on_gate_installed, host);
    else
        fleet_done(host);
}

static void on_resurveyed(void *arg, const struct script_result *result)
{
    struct fleet_host *host = arg;
    struct plan *plan = host->data;
    if (result->outcome != OUTCOME_OK || result->exit_code != 0)
        fleet_fail(host, "%s", result->output);
    else
        survey_read(&plan->survey, result->output);
    if (plan->edits_policy && !host->failed) {
        fleet_note(host, "set unattended eligible: %s", plan->deployment->eligible);
        fleet_note(host, "an open link keeps the old policy: close it with `fleetgate disconnect HOSTS`");
    }
    fleet_done(host);
}

/* Even with nothing to write, a new gate is asked which policy it finds. */
static void start_policy(struct fleet_host *host, void *)
{
    struct plan *plan = host->data;
    struct transport *transport = fleet_transport(host->fleet);
    struct buf script = {};
    if (plan->edits_policy) {
        buf_printf(&script, "old='%s' new='", plan->old_cksum.data);
        script_cksum(&script, &plan->new_file);
        buf_printf(&script, "'\n%s", write_script);
    }
    survey_script(&script, host->route);
    if (plan->edits_policy)
        script_run(transport, host->route, script.data, &plan->new_file, on_resurveyed, host);
    else if (plan->installs_gate && plan->deployment->eligible)
        script_run(transport, host->route, script.data, NULL, on_resurveyed, host);
    else
        fleet_done(host);
    buf_free(&script);
}

/* What counts is the policy that the gate finds, whatever was written. */
static void check_eligibility(struct fleet_host *host, void *)
{
    const struct plan *plan = host->data;
    const struct survey *survey = &plan->survey;
    if (survey->policy_problem.len > 0)
        fleet_fail(host, "the gate refuses its policy: %s", survey->policy_problem.data);
    else if (survey->policy && js_bool(survey->policy, "unattended_eligible") != wants_eligible(plan))
        fleet_fail(host,
                   "it stays %seligible: " SYSTEM_POLICY_PATH " overrides the user's file; edit it as root",
                   wants_eligible(plan) ? "not " : "");
    fleet_done(host);
}

static bool changes_something(const struct fleet_host *host)
{
    const struct plan *plan = host->data;
    return !host->failed && (plan->installs_gate || plan->edits_policy || plan->sets_up_broker);
}

static bool agree_on_plan(const struct fleet *fleet)
{
    struct buf text = {};
    struct problem problem;
    buf_puts(&text, "fleetgate deploy: the plan\n\n");
    size_t failed = fleet_fold(fleet, WRAP_INDENT, &text);
    if (failed > 0)
        buf_printf(&text, "\nLeft out: %zu host%s, listed first.\n", failed, plural(failed));
    bool agreed = confirm(text.data, &problem);
    if (!agreed)
        complain("%s", problem.text);
    buf_free(&text);
    return agreed;
}

static int deploy_to(struct fleet *fleet, const struct deployment *deployment)
{
    size_t count = 0;
    size_t changing = 0;
    struct fleet_host *hosts = fleet_hosts(fleet, &count);
    fleet_run(fleet, start_survey, NULL);
    for (size_t i = 0; i < count; i++)
        changing += changes_something(&hosts[i]);
    if (changing > 0 && !agree_on_plan(fleet))
        return 1;

    for (size_t i = 0; i < count; i++)
        if (changes_something(&hosts[i]))
            buf_free(&hosts[i].report);
    fleet_run(fleet, start_gate, NULL);
    fleet_run(fleet, start_policy, NULL);
    if (deployment->broker)
        deploy_broker(deployment->broker, fleet);
    if (deployment->eligible)
        fleet_run(fleet, check_eligibility, NULL);
    return fleet_print(fleet, WRAP_INDENT);
}

static int deploy_with_plans(struct fleet *fleet, const struct deployment *deployment)
{
    size_t count = 0;
    struct fleet_host *hosts = fleet_hosts(fleet, &count);
    struct plan *plans = xcalloc(count, sizeof(*plans));
    for (size_t i = 0; i < count; i++) {
        plans[i].deployment = deployment;
        hosts[i].data = &plans[i];
    }
    int status = deploy_to(fleet, deployment);
    for (size_t i = 0; i < count; i++) {
        survey_free(&plans[i].survey);
        buf_free(&plans[i].old_cksum);
        buf_free(&plans[i].new_file);
    }
    free(plans);
    return status;
}

static int deploy(const struct invocation *invocation)
{
    struct deployment deployment = {.eligible = option_text(invocation, "unattended-eligible")};
    struct buf broker = {};
    struct problem problem;
    if (option_given(invocation, "broker")) {
        deployment.broker = &broker;
        if (!broker_setup_read_program(&broker, &problem)) {
            complain("%s", problem.text);
            buf_free(&broker);
            return 1;
        }
    }
    struct fleet *fleet = fleet_open(invocation);
    int status = fleet ? deploy_with_plans(fleet, &deployment) : EXIT_USAGE;
    fleet_free(fleet);
    buf_free(&broker);
    return status;
}

const struct command deploy_command = {
    .name = "deploy",
    .summary = "Install the gate on hosts, and set their eligibility",
    .operands = "HOSTS",
    .operand_kind = ARGUMENT_HOSTS,
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .description =
        "Looks at each host over SSH, shows what it will change, and waits for y on the terminal. It then "
        "installs the gate in the login user's home wherever it is missing or of another version. That "
        "needs no root and no console.\n"
        "Exits 0 if every host is as asked, else 1.",
    .options =
        (const struct command_option[]){
            {"unattended-eligible", 0, ARGUMENT_CHOICE, "yes|no",
             "Set whether the key a may grant unprivileged commands on these hosts", false},
            {"broker", 0, ARGUMENT_NONE, NULL, "Also install the broker and its sudoers rule, through sudo",
             false},
            CONFIG_OPTION,
            SSH_CONFIG_OPTION,
            {},
        },
    .examples =
        (const struct command_example[]){
            {"Install or upgrade the gate everywhere", "fleetgate deploy @all"},
            {"Allow grants on the test hosts", "fleetgate deploy 'test[1-4]' --unattended-eligible yes"},
            {},
        },
    .run = deploy,
};
