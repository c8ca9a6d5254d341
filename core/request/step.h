/* One step of a validated request, with the request's defaults filled in. The request owns its strings. */
#pragma once

#include "core/base/problem.h"
#include "core/base/strlist.h"

#include <stdint.h>

#define STEP_MOST_STAGES 32
#define STEP_MOST_STREAMS (1 + STEP_MOST_STAGES) /* stdout, and each stage's stderr */
#define SECRET_MARKER "{{secret}}"

enum step_kind {
    STEP_COMMAND,
    STEP_READ,
    STEP_WRITE,
    STEP_EDIT,
    STEP_REBOOT,
};

/* UTF-8 that may hold any character, NUL included. `data` is NULL where the request leaves it out. */
struct text {
    const char *data;
    size_t len;
};

/* Content that the client sends beside the request, as a descriptor. */
struct source {
    const char *name; /* the client's word for it; NULL: there is no source */
    uint64_t size;
    const char *sha256;
};

struct file_step {
    const char *path;    /* absolute */
    uint64_t offset;     /* read */
    uint64_t length;     /* read; 0: to the end */
    struct text content; /* write, unless it has a source */
    struct source source;
    struct text old_text; /* edit; not empty */
    struct text new_text;
    int mode;                /* -1: keep, or the default for a new file */
    const char *owner;       /* USER, USER:GROUP or :GROUP */
    struct strlist validate; /* "{}" in an argument stands for the new text's path */
    struct strlist check;
};

struct step {
    enum step_kind kind;
    bool privileged;
    const char *run_as; /* NULL: root if privileged, else the login user */
    struct strlist env; /* NAME=value */
    const char *cwd;    /* absolute; NULL: "/" */
    struct text input;
    bool keep_going;
    bool takes_secret; /* on the first stage's input or descriptor 3, or in place of SECRET_MARKER */

    struct strlist *stages; /* a command's pipeline; for a reboot, the one stage `reboot`; else none */
    size_t stage_count;
    struct file_step file;
};

/* The commands that a step names: its stages, or a file step's `validate` and then `check`. */
size_t step_command_count(const struct step *step);
const struct strlist *step_command(const struct step *step, size_t index);

/* How many exit codes and stderr streams its result has: one for each stage, and one for a file step. */
size_t step_result_stages(const struct step *step);

const char *step_kind_name(enum step_kind kind);
