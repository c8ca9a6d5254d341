#include "transport/install.h"

#include "core/wire/greeting.h"
#include "transport/gate_image.h"
#include "transport/hop.h"
#include "transport/script.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define MESSAGE_LIMIT 600

/* The new file takes the gate's name only once it is whole and has run. */
static const char install_script[] =
    "machine=$(uname -m)\n"
    "test \"$machine\" = \"$architecture\" || fail \"architecture $machine\"\n"
    "folder=$HOME/" GATE_FOLDER_IN_HOME "\n"
    "shown='~/" GATE_FOLDER_IN_HOME "'\n"
    "try \"make $shown\" mkdir -p \"$folder\"\n"
    "test -d \"$folder/fleetgated\" && fail \"$shown/fleetgated is a folder\"\n"
    "temporary=$folder/.fleetgated.$(uname -n).$$\n"
    "receive \"the gate in $shown\" \"$sum\"\n"
    "try 'make the gate executable' chmod 755 \"$temporary\"\n"
    "test -x \"$temporary\" || fail \"programs cannot run in $shown: it is mounted noexec\"\n"
    "version=$(\"$temporary\" --version 2>&1 </dev/null) || fail \"the gate does not run there: ${version##*: }\"\n"
    "test \"$version\" = '" GATE_VERSION_LINE "' ||\n"
    "    fail \"the gate for $machine is \\\"$version\\\", not " GATE_VERSION_LINE "; supply a new one\"\n"
    "try \"replace $shown/fleetgated\" mv -f \"$temporary\" \"$folder/fleetgated\"\n"
    "printf 'installed %s\\n' \"$folder/fleetgated\"\n";

struct install {
    struct transport *transport;
    struct route *route;
    struct script *script;
    bool architecture_known;
    install_done *done;
    void *arg;
};

static void on_result(void *arg, const struct script_result *result);

/* Without an image, the script only tells the host's architecture. */
static void attempt(struct install *install, const char *architecture, const struct gate_image *image)
{
    char *text = xasprintf("architecture='%s' sum='%s'\n%s", image ? architecture : "(none)",
                           image ? buf_text(&image->cksum) : "", install_script);
    install->script = script_run(install->transport, install->route, text, image ? &image->bytes : NULL,
                                 on_result, install);
    free(text);
}

static void finish(struct install *install, enum outcome outcome, const char *message)
{
    struct install ended = *install;
    route_free(install->route);
    free(install);
    ended.done(ended.arg, outcome, message);
}

static void try_other_architecture(struct install *install, const char *architecture)
{
    struct problem problem;
    const struct gate_image *image = gate_image_for(install->transport, architecture, &problem);
    install->architecture_known = true;
    if (image)
        attempt(install, architecture, image);
    else
        finish(install, OUTCOME_NOT_STARTED, problem.text);
}

static void on_result(void *arg, const struct script_result *result)
{
    struct install *install = arg;
    struct buf text = {};
    if (result->outcome != OUTCOME_OK) {
        finish(install, result->outcome, result->output);
    } else if (result->exit_code == 0 && script_field(result->output, "installed", &text)) {
        finish(install, OUTCOME_OK, text.data);
    } else if (!install->architecture_known && script_field(result->output, "architecture", &text)) {
        try_other_architecture(install, text.data);
    } else {
        buf_printf(&text, "%.*s. Mend that, or install the package fleetgate-gate on the host",
                   (int)MIN(strcspn(result->output, "\n"), MESSAGE_LIMIT), result->output);
        finish(install, OUTCOME_NOT_STARTED, text.data);
    }
    buf_free(&text);
}

struct install *install_gate(struct transport *transport, struct route *route, install_done *done, void *arg)
{
    struct install *install = xcalloc(1, sizeof(*install));
    *install = (struct install){.transport = transport, .route = route_hold(route), .done = done, .arg = arg};

    /* Most hosts are like this machine, and then one login is enough. */
    struct utsname machine = {};
    struct problem reported_later;
    uname(&machine);
    attempt(install, machine.machine, gate_image_for(transport, machine.machine, &reported_later));
    return install;
}

void install_cancel(struct install *install)
{
    script_cancel(install->script);
    route_free(install->route);
    free(install);
}
