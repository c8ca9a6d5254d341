#include "hostsdb/broker_file.h"

#include "core/base/broker_protocol.h"
#include "core/base/files.h"
#include "hostsdb/root_owned.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool broker_version_matches(const struct buf *program)
{
    return memmem(buf_text(program), program->len, BROKER_BANNER, strlen(BROKER_BANNER)) != NULL;
}

static char *check_broker(const char *path, struct problem *problem)
{
    char *real = root_owned_path(path, problem);
    if (!real) {
        problem_set(problem, "the broker cannot be trusted with a secret: %s", problem->text);
        return NULL;
    }
    struct buf program = {};
    bool matches = read_file(real, BROKER_SIZE_LIMIT, &program) && broker_version_matches(&program);
    buf_free(&program);
    if (matches)
        return real;
    problem_set(problem, "the broker %s is of another version than this gate; " BROKER_HOW_TO_INSTALL, path);
    free(real);
    return NULL;
}

char *broker_find(struct problem *problem)
{
    static const char *const places[] = {BROKER_INSTALL_PATH, BROKER_PACKAGE_PATH};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], F_OK) == 0)
            return check_broker(places[i], problem);
    problem_set(problem, "an unprivileged command gets a secret only through fleetgate-broker, which is not "
                         "installed; " BROKER_HOW_TO_INSTALL);
    return NULL;
}
