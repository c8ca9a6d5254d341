/* What a prompt is about: a copy of all that it shows, whatever the terminal's size. */
#pragma once

#include "core/console/targets.h"

enum subject_kind {
    SUBJECT_REQUEST,
    SUBJECT_INSTALL,
    SUBJECT_PASSWORD,
    SUBJECT_KILL,
};

/* Only the fields of its kind are set. */
struct subject {
    enum subject_kind kind;
    struct asker asker;
    const struct request *request;
    struct targets targets; /* a password has only `hosts` and `count` */

    char *already_ran;
    char *trial_host;
    char *trial_verdict;
    bool trial_failed;
    struct buf trial_output;

    char *missing;
    char *stale;

    char *question;
    char *whose;
    char *rejected_by;

    struct strlist running;
};

void subject_of_request(struct subject *subject, const struct request_prompt *what);
void subject_of_install(struct subject *subject, const struct install_prompt *what);
void subject_of_password(struct subject *subject, const struct password_prompt *what);
void subject_free(struct subject *subject);

bool subject_takes_secret(const struct subject *subject);
/* Whether the step runs as root through sudo. */
bool step_is_root(const struct step *step);
/* Whether anything of a request runs as root, on any host. */
bool subject_is_root(const struct subject *subject);
/* Whether that is so only where the login user is root, which it is not everywhere. */
bool subject_is_partly_root(const struct subject *subject);

/* A history line's two parts, such as "client 3 as root on web[01-20]" and "nginx -t". Start with {}. */
struct summary {
    struct buf words;
    struct buf command; /* empty unless it is a request's */
};

/* These append. With `only_first`, a request's first host stands in for them all. */
void subject_summary(struct summary *out, const struct subject *subject, bool only_first);
void summarize_request(struct summary *out, const struct asker *asker, const struct request *request,
                       const char *user, const char *hosts);
void summary_free(struct summary *summary);
