#include "core/client/commands.h"
#include "core/client/connection.h"
#include "core/client/flags.h"
#include "core/client/outlet.h"
#include "core/client/overview.h"
#include "core/client/reply.h"

#include <unistd.h>

static json_object *ask(const struct invocation *invocation, const char *action, struct problem *problem)
{
    struct connection *connection = connection_open(option_text(invocation, "socket"), problem);
    if (!connection)
        return NULL;
    json_object *request = new_request(action);
    flags_hosts(operands(invocation), request);
    json_object *reply = connection_ask(connection, request, ANSWER_MS, problem);
    connection_close(connection);
    return reply;
}

static int print_reply(const struct invocation *invocation, const char *action,
                       void (*describe)(struct buf *text, json_object *reply))
{
    struct problem problem;
    json_object *reply = ask(invocation, action, &problem);
    if (!reply) {
        complain("%s", problem.text);
        return EXIT_NOTHING_RAN;
    }
    struct buf text = {};
    if (option_given(invocation, "json"))
        buf_printf(&text, "%s\n", js_print(reply, NULL));
    else
        describe(&text, reply);
    struct outlet out = outlet_on(STDOUT_FILENO);
    outlet_pass(&out, text.data, text.len);
    buf_free(&text);
    json_object_put(reply);
    return out.error != 0;
}

static void add_message(struct buf *text, json_object *reply)
{
    buf_printf(text, "%s\n", field_text(reply, "message"));
}

static int status(const struct invocation *invocation)
{
    return print_reply(invocation, "status", overview_status);
}

static int disconnect(const struct invocation *invocation)
{
    return print_reply(invocation, "stop", add_message);
}

const struct command status_command = {
    .name = "status",
    .summary = "Show links, grants and jobs",
    .operands = "[HOSTS]",
    .operand_kind = ARGUMENT_HOSTS,
    .most_operands = 1,
    .description = "Shows what the running console knows. It opens no link and needs no key.",
    .options = (const struct command_option[]){JSON_OPTION, {}},
    .examples =
        (const struct command_example[]){{"See which links of a group are up", "fleetgate status @web"}, {}},
    .run = status,
};

const struct command disconnect_command = {
    .name = "disconnect",
    .summary = "Close the links to hosts, which ends their grants",
    .operands = "HOSTS",
    .operand_kind = ARGUMENT_HOSTS,
    .least_operands = 1,
    .most_operands = 1,
    .description =
        "The next request starts a new gate there, which reads its policy anew. What runs goes on.",
    .options = (const struct command_option[]){JSON_OPTION, {}},
    .examples = (const struct command_example[]){{"Apply a changed policy", "fleetgate disconnect @web"}, {}},
    .run = disconnect,
};
