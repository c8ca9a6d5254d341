#include "core/admin/commands.h"
#include "core/admin/fleet.h"
#include "hostsdb/hostset.h"

#include <stdio.h>
#include <stdlib.h>

static int print_hosts(const struct invocation *invocation)
{
    struct strlist names = {};
    struct hostsdb *db = fleet_select(invocation, &names);
    if (!db)
        return EXIT_USAGE;
    if (names.count == 0) {
        complain("hosts.json names no hosts; add some, or give HOSTS");
    } else if (option_given(invocation, "fold")) {
        char *folded = hostset_fold(&names);
        puts(folded);
        free(folded);
    } else {
        for (size_t i = 0; i < names.count; i++)
            puts(names.items[i]);
    }
    strlist_free(&names);
    hostsdb_free(db);
    return 0;
}

const struct command hosts_command = {
    .name = "hosts",
    .summary = "Print the hosts of a set, without connecting",
    .operands = "[HOSTS]",
    .operand_kind = ARGUMENT_HOSTS,
    .most_operands = ANY_NUMBER,
    .description =
        "Prints the hosts of a set, one a line. Without HOSTS, prints every host that hosts.json names.\n"
        "HOSTS is a comma-separated list of names, ranges (web[01-20,25]), groups (@web, @all) and "
        "exclusions (!web07).",
    .options =
        (const struct command_option[]){
            CONFIG_OPTION,
            SSH_CONFIG_OPTION,
            {"fold", 0, ARGUMENT_NONE, NULL, "Print the set on one line, folded into ranges", false},
            {},
        },
    .examples =
        (const struct command_example[]){
            {"See what a set means before using it", "fleetgate hosts '@web,db[1-3],!web07'"},
            {},
        },
    .run = print_hosts,
};
