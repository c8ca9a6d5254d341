/* The request prompt around its steps: who asks, where it runs, as whom, and with which options. */
#include "core/console/render.h"
#include "core/console/words.h"

#include <string.h>

static struct pen warning(const char *label)
{
    return (struct pen){.label = label, .style = STYLE_WARNING, .loud_label = true};
}

static void render_claims(struct sheet *sheet, const struct request_fields *fields)
{
    struct pen pen = {.label = "name", .mark = MARK_QUOTED};
    if (fields->requester || fields->session)
        sheet_say(sheet, pen, "(unverified) %s%s%s%s", fields->requester ? fields->requester : "",
                  fields->requester && fields->session ? ", " : "", fields->session ? "session " : "",
                  fields->session ? fields->session : "");
    pen.label = "reason";
    if (fields->reason)
        sheet_say(sheet, pen, "(unverified) %s", fields->reason);
}

static void render_trial(struct sheet *sheet, const struct subject *subject)
{
    struct pen pen = {.label = "tried", .style = subject->trial_failed ? STYLE_ALARM : STYLE_GOOD};
    sheet_say(sheet, pen, "%s on %s: %s", subject->trial_failed ? "FAILED" : "ok", subject->trial_host,
              subject->trial_verdict);
    const struct buf *output = &subject->trial_output;
    for (size_t at = 0; at < output->len;) {
        const char *end = memchr(output->data + at, '\n', output->len - at);
        size_t length = end ? (size_t)(end - output->data) - at : output->len - at;
        sheet_prose(sheet, (struct pen){.label = at == 0 ? "output" : NULL, .mark = MARK_QUOTED},
                    output->data + at, length);
        at += length + 1;
    }
}

static void render_hosts(struct sheet *sheet, const struct targets *targets)
{
    bool only_here = targets->local && targets->count == 1;
    sheet_say(sheet, (struct pen){.label = targets->count == 1 ? "host" : "hosts", .style = STYLE_STRONG},
              "%s%s", targets->hosts, only_here ? " (this machine)" : "");
    if (!targets->first_leads)
        sheet_say(sheet, (struct pen){.label = "first"}, "%s", targets->first);
    if (targets->local && !only_here)
        sheet_say(sheet, warning("note"), "%s is this machine", targets->local);
    if (targets->really_this_machine)
        sheet_say(sheet, warning("note"), "%s is really this machine", targets->really_this_machine);
    for (size_t i = 0; i < targets->same_as.count; i++)
        sheet_say(sheet, (struct pen){.label = "same"}, "%s: the same endpoint as %s, where it runs once",
                  targets->same_as.items[i].hosts, targets->same_as.items[i].value);
    for (size_t i = 0; i < targets->left_out.count; i++) {
        sheet_say(sheet, warning("left out"), "%s", targets->left_out.items[i].hosts);
        sheet_say(sheet, (struct pen){.mark = MARK_QUOTED, .style = STYLE_DIM}, "%s",
                  targets->left_out.items[i].value);
    }
}

/* Says who runs it, unless each step or host does. */
static void render_user(struct sheet *sheet, const struct subject *subject)
{
    const struct request_fields *fields = request_fields(subject->request);
    const struct step *step = &fields->steps[0];
    struct pen pen = {.label = "user"};
    if (fields->step_count == 1 && step->privileged) {
        bool needs_no_sudo = step_is_root(step) && subject->targets.all_have_root_login;
        pen.style = step_is_root(step) ? STYLE_ALARM : STYLE_WARNING;
        sheet_say(sheet, pen, "%s%s", step->run_as ? step->run_as : "root",
                  subject->targets.pkexec || needs_no_sudo ? "" : ", through sudo");
        return;
    }
    bool some_unprivileged = false;
    for (size_t i = 0; i < fields->step_count; i++)
        some_unprivileged |= !fields->steps[i].privileged;
    const struct grouping *users = &subject->targets.users;
    if (!some_unprivileged || users->count != 1)
        return;
    struct buf text = {};
    words_quote(&text, users->items[0].value);
    buf_puts(&text, fields->privileged ? ", except in steps marked ROOT or sudo" : ", the login user");
    pen.style = subject->targets.root_login ? STYLE_ALARM : STYLE_PLAIN;
    sheet_prose(sheet, pen, text.data, text.len);
    buf_free(&text);
}

static void render_users(struct sheet *sheet, const struct subject *subject)
{
    const struct targets *targets = &subject->targets;
    render_user(sheet, subject);
    struct buf user = {};
    for (size_t i = 0; targets->users.count > 1 && i < targets->users.count; i++) {
        buf_truncate(&user, 0);
        words_quote(&user, targets->users.items[i].value);
        sheet_say(sheet, i == 0 ? (struct pen){.label = "login"} : warning("login"), "on %s as %s",
                  targets->users.items[i].hosts, user.data);
    }
    buf_free(&user);
    if (targets->pkexec && request_fields(subject->request)->privileged)
        sheet_say(sheet, (struct pen){.label = "pkexec"}, "in place of sudo on %s", targets->pkexec);
    if (targets->root_login)
        sheet_say(sheet, (struct pen){.label = "ROOT", .style = STYLE_ALARM, .loud_label = true},
                  "the login user on %s is root: every command there is privileged", targets->root_login);
}

static void render_secret(struct sheet *sheet, const struct subject *subject)
{
    const struct request_fields *fields = request_fields(subject->request);
    sheet_say(sheet, (struct pen){.label = "label", .mark = MARK_QUOTED}, "(unverified) %s",
              fields->secret_label);
    bool for_command = false;
    bool for_file = false;
    for (const struct step *step = fields->steps; step < fields->steps + fields->step_count; step++)
        *(step->kind == STEP_COMMAND ? &for_command : &for_file) |= step->takes_secret;
    struct pen alarm = {.label = "WARNING", .style = STYLE_ALARM, .loud_label = true};
    if (for_file)
        sheet_say(sheet, alarm, "whoever can read the file can read what you type, perhaps the agent too");
    if (for_command && subject->targets.off_allowlist)
        sheet_say(sheet, alarm, "not on the allowlist of %s: this command may show the agent what you type",
                  subject->targets.off_allowlist);
    else if (!for_file)
        sheet_say(sheet, (struct pen){.label = "allowed", .style = STYLE_GOOD},
                  "this command is on %s allowlist",
                  subject->targets.count == 1 ? "the host's" : "every host's");
}

static void render_rollout(struct sheet *sheet, const struct rollout *rollout)
{
    struct buf text = {};
    if (rollout->first > 0)
        buf_printf(&text, "%zu first, then ", rollout->first);
    if (rollout->batch > 0)
        buf_printf(&text, "%zu at a time", rollout->batch);
    else
        buf_puts(&text, rollout->first > 0 ? "the rest" : "all at once");
    if (rollout->max_failures == 0)
        buf_puts(&text, "; stops at the first failure");
    else
        buf_printf(&text, "; stops after more than %zu failure%s", rollout->max_failures,
                   plural(rollout->max_failures));
    sheet_prose(sheet, (struct pen){.label = "rollout"}, text.data, text.len);
    buf_free(&text);
}

static void render_time_limit(struct sheet *sheet, unsigned seconds)
{
    unsigned unit = seconds % 3600 == 0 ? 3600 : seconds % 60 == 0 ? 60 : 1;
    sheet_say(sheet, (struct pen){.label = "limit", .style = seconds == 3600 ? STYLE_DIM : STYLE_PLAIN},
              "killed after %u %s", seconds / unit,
              unit == 3600 ? "h"
              : unit == 60 ? "min"
                           : "s");
}

static void render_grant(struct sheet *sheet, const struct subject *subject)
{
    const struct request_fields *fields = request_fields(subject->request);
    const struct targets *targets = &subject->targets;
    if (targets->grantable) {
        sheet_say(sheet, (struct pen){.label = "grant"},
                  "key a lets client %u run any unprivileged command on %s without asking",
                  subject->asker.number, targets->grantable);
        return;
    }
    bool all_root = targets->all_have_root_login;
    const char *why = fields->secret_label             ? "a secret always prompts"
                      : fields->privileged || all_root ? "privileged commands always prompt"
                      : fields->forward_agent          ? "agent forwarding always prompts"
                      : targets->count == 1            ? "the host's policy is not unattended_eligible"
                                                       : "no host's policy is unattended_eligible";
    sheet_say(sheet, (struct pen){.label = "no grant", .style = STYLE_DIM}, "%s", why);
}

void render_request(struct sheet *sheet, const struct subject *subject)
{
    const struct request_fields *fields = request_fields(subject->request);
    render_asker(sheet, &subject->asker);
    render_claims(sheet, fields);
    if (subject->trial_host)
        render_trial(sheet, subject);
    render_hosts(sheet, &subject->targets);
    render_users(sheet, subject);
    sheet_add_gap(sheet);
    render_steps(sheet, subject);
    sheet_add_gap(sheet);
    if (fields->secret_label)
        render_secret(sheet, subject);
    if (fields->forward_agent)
        sheet_say(sheet, warning("agent"),
                  "your SSH agent is forwarded: the command can log in with your keys");
    if (subject->already_ran)
        sheet_say(sheet, warning("repeat"), "already ran %s", subject->already_ran);
    if (fields->rollout.given)
        render_rollout(sheet, &fields->rollout);
    render_time_limit(sheet, fields->time_limit);
    render_grant(sheet, subject);
}
