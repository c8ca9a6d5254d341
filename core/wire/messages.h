/*
 * The JSON payloads of frames. Each *_read checks everything, since neither end trusts the other; on failure
 * it leaves nothing to free. Strings that were read are plain (C6), but still the other end's words.
 */
#pragma once

#include "core/base/encode.h"
#include "core/request/outcome.h"
#include "core/request/request.h"
#include "core/wire/frame.h"

#define NAME_SIZE 256

struct hello {
    char gate[TOKEN_SIZE]; /* random, and known to this router alone: it lets a later link reach this gate */
    char user[NAME_SIZE];
    char hostname[NAME_SIZE];
    char boot_id[NAME_SIZE];
    char machine[NAME_SIZE]; /* from machine_identity() */
    bool root;               /* the login user is root, so every command counts as privileged (C12) */
    bool eligible;
    bool pkexec;                                 /* in place of sudo */
    char policy_problem[sizeof(struct problem)]; /* if not empty, why this gate refuses every request */
};
void hello_write(struct evbuffer *output, const struct hello *hello);
bool hello_read(const struct frame *frame, struct hello *hello, struct problem *problem);

struct order {
    struct request *request;
    char token[TOKEN_SIZE]; /* random; names the job across links, and is known to router and gates alone */
    uint32_t session;       /* the client connection, from 1 */
    size_t first_step;      /* after a reboot, the earlier steps have run */
    bool paced;             /* OUTPUT waits for CREDIT, for as long as the link lasts */
};
/* Appends the payload, which is the same for every host. */
void order_print(struct buf *payload, const struct order *order);
/* The caller frees order->request. */
bool order_read(const struct frame *frame, struct order *order, struct problem *problem);

struct program {
    char *path;       /* absolute, links not followed; NULL: looked up when its step starts */
    bool writable;    /* it runs with privilege, and the login user can overwrite or replace it */
    bool through_env; /* sudo or pkexec is to run env, which sets its directory or variables */
};

struct offer {
    char challenge[TOKEN_SIZE];
    bool eligible;
    bool privileged;  /* the request is, or the login user is root */
    bool allowlisted; /* the command that takes the secret is on that host's allowlist */
    /* One for each step_command() of each step in turn, steps before first_step included. */
    struct program *programs;
    size_t program_count;
};
size_t request_program_count(const struct request *request);
/* Where the programs of one step begin. */
struct program *offer_programs_of(const struct offer *offer, const struct request_fields *fields,
                                  size_t step);
void offer_write(struct evbuffer *output, uint32_t job, const struct offer *offer);
bool offer_read(const struct frame *frame, const struct request *request, struct offer *offer,
                struct problem *problem);
void offer_free(struct offer *offer);

/* Only the console's approval writes one (core/console/approval.h). A denial is a RELEASE. */
struct answer {
    char challenge[TOKEN_SIZE];
    bool grant; /* the key was `a` */
};
void answer_write(struct evbuffer *output, uint32_t job, const struct answer *answer);
bool answer_read(const struct frame *frame, struct answer *answer, struct problem *problem);

struct attach {
    char gate[TOKEN_SIZE]; /* from the hello of the gate that had the job */
    char token[TOKEN_SIZE];
};
void attach_write(struct evbuffer *output, uint32_t job, const struct attach *attach);
bool attach_read(const struct frame *frame, struct attach *attach, struct problem *problem);

struct question {
    char text[NAME_SIZE];
    bool is_password; /* sudo's or polkit's own question; otherwise some other PAM module's */
    bool rejected;    /* the last PASSWORD for this job was wrong */
};
void question_write(struct evbuffer *output, uint32_t job, const struct question *question);
bool question_read(const struct frame *frame, struct question *question, struct problem *problem);

enum file_state {
    FILE_NONE, /* not a file step */
    FILE_READ,
    FILE_CREATED,
    FILE_CHANGED,
    FILE_UNCHANGED, /* it was already so */
    FILE_FAILED,    /* and is as it was */
    FILE_RESTORED,  /* `check` failed, and the old file is back */
};
const char *file_state_name(enum file_state state);

struct step_end {
    struct stage_end stages[STEP_MOST_STAGES];
    size_t stage_count; /* step_result_stages(); a file step has exit code 1 if it failed */
    bool not_started;   /* its exit codes are then 127, as in a shell */
    enum file_state file_state;
    char *file_path;    /* the real file, behind any link; or NULL */
    uint64_t file_size; /* of the whole file */
    char *message;      /* why a file step failed, or a step did not start; or NULL */
};
/* What stands for a step that did not start, where others of its request did. Copies `why`. */
struct step_end step_end_not_started(size_t stage_count, const char *why);
void step_end_write(struct evbuffer *output, uint32_t job, size_t step, const struct step_end *end);
bool step_end_read(const struct frame *frame, struct step_end *end, struct problem *problem);
struct step_end step_end_copy(const struct step_end *end);
/* Frees the strings of one that was read or copied. */
void step_end_free(struct step_end *end);

/*
 * A gate may say ok, invalid, refused, not_started, killed or lost. It says not_started for the step that
 * could not start, even if earlier ones ran; the router words that for the client.
 */
struct result {
    enum outcome outcome;
    bool rebooting; /* with ok: the last STEP_END was a reboot, which is now under way */
    struct problem message;
};
void result_write(struct evbuffer *output, uint32_t job, const struct result *result);
bool result_read(const struct frame *frame, struct result *result, struct problem *problem);
