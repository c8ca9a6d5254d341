#include "transport/gate_image.h"

#include "core/base/files.h"
#include "core/base/map.h"
#include "core/base/paths.h"
#include "core/base/version.h"
#include "hostsdb/hostname.h"
#include "transport/script.h"
#include "transport/shared.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define IMAGE_LIMIT (64 * MIB)
#define ARCHITECTURE_LIMIT 32

void gate_image_free(void *image)
{
    buf_free(&((struct gate_image *)image)->bytes);
    buf_free(&((struct gate_image *)image)->cksum);
    free(image);
}

/* What came with the program goes first, so that a supplied file cannot hide it after an upgrade. */
static char *find_file(const char *architecture, struct problem *problem)
{
    struct utsname machine = {};
    uname(&machine);
    char *name = xasprintf("fleetgated-%s", architecture);
    char *installed = xasprintf("../libexec/fleetgate/%s", name);
    char *supplied = config_path(name, problem);
    char *places[] = {
        strcmp(architecture, machine.machine) == 0 ? program_path("fleetgated-static") : NULL,
        program_path(installed),
        supplied,
    };
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++)
        if (places[i] && access(places[i], F_OK) == 0)
            found = xstrdup(places[i]);
    if (!found && supplied)
        problem_set(
            problem,
            "the host's architecture is %s, and this machine (%s) has no gate for it. Build fleetgate " FLEETGATE_VERSION
            " on such a host and copy its build/fleetgated-static to %s on this machine, "
            "or install the package fleetgate-gate on the host",
            architecture, machine.machine, supplied);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        free(places[i]);
    free(installed);
    free(name);
    return found;
}

const struct gate_image *gate_image_for(struct transport *transport, const char *architecture,
                                        struct problem *problem)
{
    if (!is_name_word(architecture) || strlen(architecture) > ARCHITECTURE_LIMIT) {
        problem_set(problem, "the host names no architecture; check uname -m there");
        return NULL;
    }
    struct gate_image *image = map_get(transport->gate_images, architecture);
    char *path = image ? NULL : find_file(architecture, problem);
    if (!path)
        return image;
    image = xcalloc(1, sizeof(*image));
    if (read_file(path, IMAGE_LIMIT, &image->bytes)) {
        script_cksum(&image->cksum, &image->bytes);
        map_put(transport->gate_images, architecture, image);
    } else {
        problem_set(problem, "cannot read %s: %s", path, strerror(errno));
        gate_image_free(image);
        image = NULL;
    }
    free(path);
    return image;
}
