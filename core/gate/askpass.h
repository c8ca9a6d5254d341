/*
 * How sudo's questions reach the gate. sudo runs fleetgated as its askpass program, which hands the question
 * and its own output to the gate and exits. The reply then goes straight to sudo, apart from any command's
 * streams.
 */
#pragma once

#include "core/base/strlist.h"

#include <event2/event.h>
#include <sys/types.h>

#define ASKPASS_VARIABLE "FLEETGATE_ASKPASS"
/* How sudo's own question starts. Any other is a PAM module's. */
#define SUDO_PROMPT_START "[sudo] password for "

/* The helper's whole work. Returns its exit status. */
int askpass_hand_over(const char *address, const char *question);

/* Rewrites a question of sudo-rs as sudo would have put it. Any other stays as it is. */
void askpass_unwrap(char *question);

struct askpass;

/* Takes over `reply_fd`. */
typedef void askpass_listener(void *arg, const char *question, int reply_fd);

struct askpass *askpass_new(struct event_base *base);
void askpass_free(struct askpass *askpass);

/* Adds the variables that lead sudo here. False if it cannot be led here. */
bool askpass_add_variables(struct askpass *askpass, struct strlist *environment);

/* Only the questions of a sudo that is expected are heard. */
void askpass_expect(struct askpass *askpass, pid_t sudo, askpass_listener *listener, void *arg);
void askpass_forget(struct askpass *askpass, pid_t sudo);
