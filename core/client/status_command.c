#include "core/client/commands.h"
#include "core/client/connection.h"
#include "core/client/flags.h"
#include "core/client/outlet.h"
#include "core/client/overview.h"
#include "core/client/reply.h"

#include <unistd.h>

static json_object *ask_status(const struct invocation *invocation, struct problem *problem)
{
    struct connection *connection = connection_open(option_text(invocation, "socket"), problem);
    if (!connection)
        return NULL;
    json_object *request = new_request("status");
    flags_hosts(operands(invocation), request);
    json_object *reply = connection_ask(connection, request, ANSWER_MS, problem);
    connection_close(connection);
    return reply;
}

static int status(const struct invocation *invocation)
{
    struct problem problem;
    json_object *reply = ask_status(invocation, &problem);
    if (!reply) {
        complain("%s", problem.text);
        return EXIT_NOTHING_RAN;
    }
    struct buf text = {0};
    if (option_given(invocation, "json"))
        buf_printf(&text, "%s\n", js_print(reply, NULL));
    else
        overview_status(&text, reply);
    struct outlet out = outlet_on(STDOUT_FILENO);
    outlet_pass(&out, text.data, text.len);
    buf_free(&text);
    json_object_put(reply);
    return out.error != 0;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show links, grants and jobs",
    .operands = "[HOSTS]",
    .operand_kind = ARGUMENT_HOSTS,
    .most_operands = 1,
    .description = "Shows what the running console knows. It opens no link and needs no key.",
    .options = (const struct command_option[]){JSON_OPTION, {0}},
    .examples =
        (const struct command_example[]){{"See which links of a group are up", "fleetgate status @web"}, {0}},
    .run = status,
};
