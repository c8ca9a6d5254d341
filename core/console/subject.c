#include "core/console/subject.h"

#include "core/base/text.h"
#include "core/request/describe.h"

#include <stdlib.h>
#include <string.h>

#define SUMMARY_HOSTS 60
#define SUMMARY_COMMAND 120

void subject_of_request(struct subject *subject, const struct request_prompt *what)
{
    *subject = (struct subject){.kind = SUBJECT_REQUEST, .asker = *what->asker, .request = what->request};
    targets_gather(&subject->targets, what);
    replace_string(&subject->already_ran, what->already_ran);
    if (!what->trial.host)
        return;
    subject->trial_host = xstrdup(what->trial.host);
    subject->trial_verdict = xstrdup(what->trial.verdict);
    subject->trial_failed = what->trial.failed;
    buf_add(&subject->trial_output, what->trial.output.data, what->trial.output.len);
}

void subject_of_install(struct subject *subject, const struct install_prompt *what)
{
    *subject = (struct subject){.kind = SUBJECT_INSTALL, .asker = *what->asker};
    replace_string(&subject->missing, what->missing);
    replace_string(&subject->stale, what->stale);
}

void subject_of_password(struct subject *subject, const struct password_prompt *what)
{
    *subject = (struct subject){
        .kind = SUBJECT_PASSWORD,
        .asker = *what->asker,
        .request = what->request,
        .targets = {.hosts = xstrdup(what->hosts), .count = what->host_count},
    };
    replace_string(&subject->question, what->question);
    replace_string(&subject->whose, what->whose);
    replace_string(&subject->rejected_by, what->rejected_by);
}

void subject_free(struct subject *subject)
{
    targets_free(&subject->targets);
    free(subject->already_ran);
    free(subject->trial_host);
    free(subject->trial_verdict);
    buf_free(&subject->trial_output);
    free(subject->missing);
    free(subject->stale);
    free(subject->question);
    free(subject->whose);
    free(subject->rejected_by);
    strlist_free(&subject->running);
}

bool subject_takes_secret(const struct subject *subject)
{
    return subject->kind == SUBJECT_REQUEST && request_fields(subject->request)->secret_label;
}

bool step_is_root(const struct step *step)
{
    return step->privileged && (!step->run_as || strcmp(step->run_as, "root") == 0);
}

static bool runs_as_root(const struct subject *subject, bool login_is_root)
{
    const struct request_fields *fields = request_fields(subject->request);
    for (size_t i = 0; i < fields->step_count; i++)
        if (fields->steps[i].privileged ? step_is_root(&fields->steps[i]) : login_is_root)
            return true;
    return false;
}

bool subject_is_root(const struct subject *subject)
{
    return runs_as_root(subject, subject->targets.root_login != NULL);
}

bool subject_is_partly_root(const struct subject *subject)
{
    return subject_is_root(subject) && !runs_as_root(subject, subject->targets.all_have_root_login);
}

static const char *user_words(const struct subject *subject, bool only_first)
{
    if (!only_first && subject_is_partly_root(subject))
        return "partly as root ";
    if (only_first ? runs_as_root(subject, subject->targets.first_has_root_login) : subject_is_root(subject))
        return "as root ";
    return request_fields(subject->request)->privileged ? "as another user " : "";
}

static void add_hosts(struct buf *out, const char *hosts)
{
    size_t length = strnlen(hosts, SUMMARY_HOSTS);
    buf_add(out, hosts, length);
    buf_puts(out, hosts[length] ? "..." : "");
}

void summarize_request(struct summary *out, const struct asker *asker, const struct request *request,
                       const char *user, const char *hosts)
{
    buf_printf(&out->words, "client %u %son ", asker->number, user);
    add_hosts(&out->words, hosts);
    describe_request(&out->command, request, SUMMARY_COMMAND);
}

void summary_free(struct summary *summary)
{
    buf_free(&summary->words);
    buf_free(&summary->command);
}

void subject_summary(struct summary *out, const struct subject *subject, bool only_first)
{
    struct buf *words = &out->words;
    const char *hosts = only_first ? subject->targets.first : subject->targets.hosts;
    if (!hosts)
        hosts = "no host";
    switch (subject->kind) {
    case SUBJECT_REQUEST:
        summarize_request(out, &subject->asker, subject->request, user_words(subject, only_first), hosts);
        break;
    case SUBJECT_INSTALL:
        buf_puts(words, "installing the gate on ");
        add_hosts(words, subject->missing ? subject->missing : "");
        buf_puts(words, subject->missing && subject->stale ? "," : "");
        add_hosts(words, subject->stale ? subject->stale : "");
        break;
    case SUBJECT_PASSWORD:
        buf_puts(words, subject->question ? "the answer for " : "the password for ");
        add_hosts(words, hosts);
        break;
    case SUBJECT_KILL:
        buf_printf(words, "killing %zu job%s", subject->running.count, plural(subject->running.count));
        break;
    }
}
