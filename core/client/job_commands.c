#include "core/client/commands.h"
#include "core/client/connection.h"
#include "core/client/flags.h"
#include "core/client/follow.h"

static json_object *job_request(const char *action, const struct invocation *invocation)
{
    json_object *request = new_request(action);
    js_set_string(request, "job", operand(invocation, 0));
    return request;
}

static int wait_for_job(const struct invocation *invocation)
{
    return follow_request(invocation, job_request("wait", invocation), SHOW_OUTPUT);
}

static int cancel_job(const struct invocation *invocation)
{
    return follow_request(invocation, job_request("cancel", invocation), SHOW_REPORT);
}

const struct command wait_command = {
    .name = "wait",
    .summary = "Wait for a job, and print its result",
    .operands = "ID",
    .operand_kind = ARGUMENT_JOB,
    .least_operands = 1,
    .most_operands = 1,
    .description =
        "Prints and exits as run would have; of a job on one host it shows the output so far, and follows "
        "it. It reconnects to hosts whose link was lost. Ctrl-C ends the waiting, not the job. "
        "`fleetgate status` lists the ids.",
    .options = (const struct command_option[]){JSON_OPTION, {}},
    .examples =
        (const struct command_example[]){
            {"Get the result of `run --id upgrade-7`", "fleetgate wait upgrade-7"}, {}},
    .run = wait_for_job,
};

const struct command cancel_command = {
    .name = "cancel",
    .summary = "Withdraw or kill a job",
    .operands = "ID",
    .operand_kind = ARGUMENT_JOB,
    .least_operands = 1,
    .most_operands = 1,
    .description =
        "Withdraws the job's prompt, or kills its commands, and prints how it ended on each host. "
        "Exits with 0 once nothing of it runs, with 123 if that is not known, and with 125 if there "
        "is no such job or no console.",
    .options = (const struct command_option[]){JSON_OPTION, {}},
    .examples =
        (const struct command_example[]){{"Stop `run --id upgrade-7`", "fleetgate cancel upgrade-7"}, {}},
    .run = cancel_job,
};
