#include "core/base/json.h"
#include "core/gate/askpass.h"
#include "core/gate/gate.h"
#include "core/wire/greeting.h"
#include "hostsdb/policy.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define EXIT_USAGE 2

static const char usage[] =
    "Usage: fleetgated --serve WIRE_VERSION [--local] [--config FILE]\n"
    "       fleetgated --policy [--config FILE]\n"
    "       fleetgated --version | --help\n"
    "\n"
    "The gate of fleetgate. It checks each request against this host's policy, and runs those that the\n"
    "operator approves. fleetgate starts it over SSH; it opens no port and needs no service.\n"
    "\n"
    "  --serve WIRE_VERSION  Serve one router on standard input and output\n"
    "  --local               The router is on this machine: refuse unprivileged commands, and never grant\n"
    "  --config FILE         Read the policy from FILE, not from ~/.config/fleetgate/hosts.json.\n"
    "                        " SYSTEM_POLICY_PATH " overrides both\n"
    "  --policy              Print the policy that holds here as JSON, or what is wrong with it\n";

static int print_policy(const char *config)
{
    struct policy policy;
    struct problem problem;
    json_object *json = js_object();
    bool loaded = policy_load(config, &policy, &problem);
    if (loaded) {
        js_set_bool(json, "unattended_eligible", policy.unattended_eligible);
        js_set_bool(json, "no_shell", policy.no_shell);
        js_set_string(json, "escalation", policy.use_pkexec ? "pkexec" : "sudo");
    } else {
        js_set_string(json, "problem", problem.text);
    }
    puts(js_print(json, NULL));
    json_object_put(json);
    return loaded ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Returns if no gate stands in a later folder than this one. The caller's greeting then names its version. */
static void hand_over_to_later_gate(char **argv)
{
    const char *home = getenv("HOME");
    char *in_home = xasprintf("%s/" GATE_FOLDER_IN_HOME "/fleetgated", home ? home : "");
    const char *const gates[] = {GATE_FOLDER_FIRST "/fleetgated", GATE_FOLDER_SECOND "/fleetgated", in_home};
    bool later = false;
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        if (later) {
            argv[0] = (char *)gates[i];
            execv(gates[i], argv);
        }
        later |= strcmp(argv[0], gates[i]) == 0;
    }
    free(in_home);
}

static int serve(char **argv, const char *version, const char *config, bool local)
{
    if (strcmp(version, WIRE_VERSION) == 0)
        return gate_serve(config, local);
    hand_over_to_later_gate(argv);
    fputs(GATE_GREETING, stdout);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"serve", required_argument, NULL, 's'},
        {"config", required_argument, NULL, 'c'},
        {"local", no_argument, NULL, 'l'},
        {"policy", no_argument, NULL, 'p'},
        {"version", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {},
    };
    /* Until this, any process of the account can open the link through /proc (C12). */
    if (prctl(PR_SET_DUMPABLE, 0) != 0)
        return EXIT_FAILURE;
    const char *asker = getenv(ASKPASS_VARIABLE);
    if (asker && argc == 2)
        return askpass_hand_over(asker, argv[1]);

    const char *version = NULL;
    const char *config = NULL;
    bool local = false;
    bool policy = false;
    int option = 0;
    while ((option = getopt_long(argc, argv, "+h", options, NULL)) != -1 && option != '?') {
        if (option == 'v' || option == 'h')
            return fputs(option == 'h' ? usage : GATE_VERSION_LINE "\n", stdout) == EOF;
        version = option == 's' ? optarg : version;
        config = option == 'c' ? optarg : config;
        local |= option == 'l';
        policy |= option == 'p';
    }
    if (option == '?' || optind < argc || policy == (version != NULL)) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    return version ? serve(argv, version, config, local) : print_policy(config);
}
