#include "core/client/commands.h"
#include "core/client/mcp_server.h"
#include "core/client/model_text.h"

static int mcp(const struct invocation *invocation)
{
    struct problem problem;
    uint64_t budget = MODEL_BUDGET;
    if (!option_number(invocation, "max-output", MODEL_LEAST_BUDGET, MODEL_MOST_BUDGET, &budget, &problem))
        return usage_error(&mcp_command, problem.text);
    return mcp_serve(option_text(invocation, "socket"), budget);
}

const struct command mcp_command = {
    .name = "mcp",
    .summary = "Serve an agent over MCP, on standard input and output",
    .description =
        "An agent's program starts this. It has no power of its own: every request goes to the "
        "console, which may start later or restart. Its prompts and grants end when its input does.",
    .options =
        (const struct command_option[]){
            {"max-output", 0, ARGUMENT_TEXT, "BYTES",
             "The most text in one result, from 8000 to 64000; 24000 by default", false},
            {},
        },
    .examples =
        (const struct command_example[]){
            {"Attach Claude Code",
             "claude mcp add --transport stdio --scope user fleetgate -- fleetgate mcp"},
            {"Attach Codex, with smaller results",
             "codex mcp add fleetgate -- fleetgate mcp --max-output 8000"},
            {"Attach Gemini CLI", "gemini mcp add -s user fleetgate fleetgate mcp"},
            {},
        },
    .run = mcp,
};
