#include "core/wire/greeting.h"

#include <string.h>

#define GREETING_START "\nfleetgated-greeting "
#define NOISE_LIMIT (256 * KIB)
#define VERSION_LIMIT 32

enum greeting greeting_find(struct evbuffer *input, struct problem *problem)
{
    struct evbuffer_ptr start = evbuffer_search(input, GREETING_START, strlen(GREETING_START), NULL);
    if (start.pos < 0 && evbuffer_get_length(input) <= NOISE_LIMIT)
        return GREETING_AWAITED;
    if (start.pos < 0) {
        problem_set(problem, "the host sent garbage in place of the gate's greeting; check what its login "
                             "scripts print, then run `fleetgate deploy` for it");
        return GREETING_GARBAGE;
    }
    evbuffer_drain(input, (size_t)start.pos);
    char line[sizeof(GREETING_START) + VERSION_LIMIT] = "";
    ev_ssize_t got = evbuffer_copyout(input, line, sizeof(line) - 1);
    char *version = line + strlen(GREETING_START);
    size_t length = strspn(version, "0123456789abcdefghijklmnopqrstuvwxyz./+~-");
    if (version + length == line + got && length < VERSION_LIMIT)
        return GREETING_AWAITED;
    if (version[length] != '\n') {
        problem_set(problem, "the gate's greeting is garbage; install it afresh with `fleetgate deploy`");
        return GREETING_GARBAGE;
    }
    version[length] = '\0';
    evbuffer_drain(input, strlen(line) + 1);
    if (strcmp(version, WIRE_VERSION) == 0)
        return GREETING_OK;
    if (strcmp(version, "none") == 0) {
        problem_set(problem, "the gate, fleetgated, is not installed there; the operator can install it with "
                             "`fleetgate deploy`");
        return GREETING_NO_GATE;
    }
    problem_set(problem,
                "the gate there, fleetgated, has version %s, and this router needs " WIRE_VERSION
                "; the operator can replace it with `fleetgate deploy`",
                version);
    return GREETING_OTHER_VERSION;
}
