/*
 * The operator's terminal. It queues prompts, shows one at a time and reads the keys. Any string given to it
 * may hold any bytes: it escapes them all. Callbacks come from the loop, never from within a console_* call,
 * and may call the console again.
 */
#pragma once

#include "core/base/secret.h"
#include "core/console/approval.h"

#include <event2/event.h>
#include <sys/types.h>

struct console;
struct prompt;

/* A client connection, as the router and the kernel know it. */
struct asker {
    uint32_t number;
    pid_t pid;
    uid_t uid;
    char user[NAME_SIZE];
    char process[NAME_SIZE]; /* such as "fleetgate, started by node" */
};

/* Lines for people, such as "client 3 on web[01-20]". The console frees them. */
struct console_status {
    struct strlist grants;
    struct strlist linking; /* requests that wait for their hosts */
    struct strlist running;
};

struct console_handler {
    void (*on_revoke)(void *arg); /* the key r */
    void (*on_stop)(void *arg); /* the key x, after every prompt was denied: revoke, and start nothing more */
    void (*on_kill)(void *arg); /* the operator then agreed to kill what runs */
    void (*on_quit)(void *arg); /* the key q, a signal that ends the process, or the terminal is gone */
    void (*describe)(void *arg, struct console_status *status);
};

struct console_options {
    const char *client_user; /* from --client, or NULL */
    bool allow_injectable_tty;
};

/* A loop on which the console's events go ahead of all others, so that busy hosts cannot delay a key. */
struct event_base *console_loop_new(void) NEVER_NULL;
/* Takes /dev/tty and the signals that concern it, and makes the process non-dumpable. NULL with a problem. */
struct console *console_open(struct event_base *base, const struct console_options *options,
                             const struct console_handler *handler, void *arg, struct problem *problem);
/* Prints `ready`. */
void console_ready(struct console *console, const char *socket);
/* Restores the terminal. Prompts that are left are dropped without a call. Accepts NULL. */
void console_close(struct console *console);

enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_BAD,
};

/* A line of history: the router's own words, then `detail` (or NULL), marked as a host's or client's text. */
void console_log(struct console *console, enum tone tone, const char *words, const char *detail);
/* The line for a command that runs under a grant. `hosts` is folded. */
void console_log_unattended(struct console *console, const struct asker *asker, const struct request *request,
                            const char *hosts);
/* Cheap: the console calls `describe` when it next draws its status. */
void console_status_changed(struct console *console);

enum prompt_end {
    PROMPT_ACCEPTED,
    PROMPT_DENIED,      /* also Esc or nothing at a password or secret, and the key x */
    PROMPT_TIMED_OUT,   /* on screen, or in the queue */
    PROMPT_CROWDED_OUT, /* the queue was full, and its client had the most in it */
};

struct prompt_reply {
    enum prompt_end end;
    const char *key;     /* for the audit log: "y", "n", "Enter", "x" and so on; NULL if none was pressed */
    const char *message; /* with PROMPT_DENIED: what the operator typed after m, or NULL */
    bool no_secret;      /* with PROMPT_DENIED: it came after y, as an empty or cancelled secret */
    struct approval *approval; /* an accepted request's; the callee owns it */
    struct secret *password;   /* an accepted password's, never empty; the callee owns it */
};

/* Called once, unless the prompt is withdrawn. The prompt is gone by then. */
typedef void prompt_done(void *arg, const struct prompt_reply *reply);

struct prompt_host {
    const char *name;
    const char *left_out; /* why it takes no part; then the fields below are unset */
    const char *same_as;  /* it is one endpoint with this earlier name, and runs once; the same */
    const struct hello *hello;
    const struct offer *offer;
    bool local;               /* it takes the local path */
    bool really_this_machine; /* reached over SSH, yet its gate is on this machine */
};

/* The result of the key c, shown when the rest is asked for. */
struct prompt_trial {
    const char *host; /* NULL: there was none */
    bool failed;
    const char *verdict; /* the router's words, such as "exit 0" */
    struct text output;  /* the host's, already cut to a few kB */
};

/* Hosts are in the order in which they would run. At least one takes part, and c takes the first such. */
struct request_prompt {
    const struct asker *asker;
    const struct request *request;
    const struct prompt_host *hosts;
    size_t host_count;
    const char *already_ran; /* such as "2 min ago on web[01-03]", or NULL */
    struct prompt_trial trial;
};

struct install_prompt {
    const struct asker *asker;
    const char *missing; /* folded hosts with no gate, or NULL */
    const char *stale;   /* folded hosts with a gate of another version, or NULL */
};

struct password_prompt {
    const struct asker *asker;
    const struct request *request;
    const char *hosts; /* folded: all that may get it */
    size_t host_count;
    const char *question; /* NULL for the sudo password; else another PAM question, from the one host named */
    const char *whose;    /* the host's words, if it wants another password than the login user's */
    const char *rejected_by; /* the host that rejected the last one, or NULL */
};

/*
 * Each copies what it needs, except for `request`, which must outlive the prompt. The first two return NULL
 * if the queue is full. A password belongs to an approved request, so it goes ahead of the queue.
 */
struct prompt *console_ask_request(struct console *console, const struct request_prompt *what,
                                   prompt_done *done, void *arg);
struct prompt *console_ask_install(struct console *console, const struct install_prompt *what,
                                   prompt_done *done, void *arg);
struct prompt *console_ask_password(struct console *console, const struct password_prompt *what,
                                    prompt_done *done, void *arg);
/* `why` is the router's words, such as "the client hung up". */
void console_withdraw(struct console *console, struct prompt *prompt, const char *why);
