#include "core/request/outcome.h"

#include "core/base/mem.h"

#include <signal.h>
#include <string.h>

static const char *const names[] = {
    [OUTCOME_OK] = "ok",
    [OUTCOME_DENIED] = "denied",
    [OUTCOME_TIMEOUT] = "timeout",
    [OUTCOME_INVALID] = "invalid",
    [OUTCOME_REFUSED] = "refused",
    [OUTCOME_HOST_KEY] = "host_key",
    [OUTCOME_UNREACHABLE] = "unreachable",
    [OUTCOME_NOT_STARTED] = "not_started",
    [OUTCOME_SKIPPED] = "skipped",
    [OUTCOME_KILLED] = "killed",
    [OUTCOME_LOST] = "lost",
};

const char *outcome_name(enum outcome outcome)
{
    return names[outcome];
}

bool outcome_parse(const char *name, enum outcome *outcome)
{
    for (size_t i = 0; name && i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *outcome = (enum outcome)i;
            return true;
        }
    }
    return false;
}

const char *outcome_cause(enum outcome outcome)
{
    return outcome > OUTCOME_TIMEOUT ? names[outcome] : NULL;
}

const char *outcome_status(enum outcome outcome)
{
    return outcome_cause(outcome) ? "error" : names[outcome];
}

int pipeline_exit_code(const struct stage_end *stages, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        bool reader_left = i + 1 < count && stages[i].exit_code == 128 + SIGPIPE;
        if (stages[i].exit_code != 0 && !reader_left)
            return stages[i].exit_code;
    }
    return 0;
}
