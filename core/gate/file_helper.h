/*
 * The gate's end of file_helper.sh, which the host's own shell runs with the step's rights. The gate may be
 * writable by the login user, so it never runs with privilege itself.
 */
#pragma once

#include "core/gate/command.h"

struct file_facts {
    const char *path; /* without links; NULL until it is known */
    bool exists;
    uint64_t size;
    unsigned mode;
    uint64_t links;
    const char *uid, *gid, *user, *group;
};

struct helper_calls {
    void (*found)(void *arg);
    /* What helper_expect() announced. False: no more until command_resume(). */
    bool (*content)(void *arg, const char *data, size_t length);
    /* Any other record. May be NULL, as may `consumed`. */
    void (*said)(void *arg, const char *word, const char *path);
    void (*consumed)(void *arg, size_t length);
    /* `failure` is NULL if it exited with 0. Not called if it never started: that ends the task. */
    void (*ended)(void *arg, const struct command_end *end, const char *failure);
};

struct helper;

/* NULL if it has ended the task. */
struct helper *helper_start(struct task *task, const struct helper_calls *calls, void *arg);
struct command *helper_command(const struct helper *helper) NEVER_NULL;
const struct file_facts *helper_facts(const struct helper *helper) NEVER_NULL;
void helper_order(struct helper *helper, const char *format, ...) PRINTF_LIKE(2, 3);
/* The next bytes of its output are the file's. */
void helper_expect(struct helper *helper, uint64_t length);
/* Whether it gave up by its own choice, and so knew what state it left. */
bool helper_refused(const struct helper *helper);
void helper_end_task(const struct helper *helper, enum file_state state, uint64_t size, const char *message);
/* Accepts NULL. */
void helper_free(struct helper *helper);
