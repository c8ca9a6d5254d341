/* Running one of fleetgate's own shell scripts on a host, whatever the login shell. */
#pragma once

#include "core/base/buf.h"
#include "transport/route.h"

struct script;

struct script_result {
    enum outcome outcome; /* OUTCOME_OK if the script ran to its end, whatever its exit code */
    int exit_code;
    /* Its output and errors, without login noise; or why it did not end. Any bytes, followed by a NUL. */
    const char *output;
    size_t length;
};

/* Called once, from the loop. */
typedef void script_done(void *arg, const struct script_result *result);

/*
 * Has /bin/sh run `text` with the system's PATH, the C locale and umask 077, over a link of its own and
 * within a deadline. `input` may be NULL; it is not copied, and must last until the end. The script may call:
 *   fail MESSAGE          print it, clean up and exit 1
 *   try WHAT COMMAND...   run it, or fail with "cannot WHAT: " and its error
 *   receive WHAT CKSUM    write the input to the file named by $temporary, and verify it, or fail
 * The file named by $temporary is removed at the end.
 */
struct script *script_run(struct transport *transport, struct route *route, const char *text,
                          const struct buf *input, script_done *done, void *arg);
/* Only before `done` was called. */
void script_cancel(struct script *script);

/* The lines that set all that up, for a script that is run in another way. */
extern const char script_helpers[];

/* Appends the value of the first line of `output` that reads "KEY VALUE". False if there is none. */
bool script_field(const char *output, const char *key, struct buf *value);

/* Appends "CRC SIZE" as cksum prints it: the only digest that POSIX promises on a host. */
void script_cksum(struct buf *out, const struct buf *data);
