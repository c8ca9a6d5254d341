#include "core/console/targets.h"

#include <stdlib.h>
#include <string.h>

/* Something to sort hosts by: its value for this host, or NULL to pass the host over. */
typedef const char *host_trait(const struct prompt_host *host, size_t program);

static bool takes_part(const struct prompt_host *host)
{
    return !host->left_out && !host->same_as;
}

static const char *flag(bool holds)
{
    return holds ? "" : NULL;
}

static const char *any_part(const struct prompt_host *host, size_t)
{
    return flag(takes_part(host));
}

static const char *why_left_out(const struct prompt_host *host, size_t)
{
    return host->left_out;
}

static const char *same_as(const struct prompt_host *host, size_t)
{
    return host->left_out ? NULL : host->same_as;
}

static const char *login_user(const struct prompt_host *host, size_t)
{
    return takes_part(host) ? host->hello->user : NULL;
}

static const char *is_local(const struct prompt_host *host, size_t)
{
    return flag(takes_part(host) && host->local);
}

static const char *is_this_machine(const struct prompt_host *host, size_t)
{
    return flag(takes_part(host) && host->really_this_machine);
}

static const char *has_root_login(const struct prompt_host *host, size_t)
{
    return flag(takes_part(host) && host->hello->root);
}

static const char *uses_pkexec(const struct prompt_host *host, size_t)
{
    return flag(takes_part(host) && host->hello->pkexec);
}

static const char *is_grantable(const struct prompt_host *host, size_t)
{
    return flag(takes_part(host) && host->offer->eligible && !host->offer->privileged);
}

static const char *is_off_allowlist(const struct prompt_host *host, size_t)
{
    return flag(takes_part(host) && !host->offer->allowlisted);
}

static const char *program_path(const struct prompt_host *host, size_t program)
{
    if (!takes_part(host))
        return NULL;
    const char *path = host->offer->programs[program].path;
    return path ? path : "";
}

static const char *is_writable(const struct prompt_host *host, size_t program)
{
    return flag(takes_part(host) && host->offer->programs[program].writable);
}

static const char *goes_through_env(const struct prompt_host *host, size_t program)
{
    return flag(takes_part(host) && host->offer->programs[program].through_env);
}

static struct grouping group_by(const struct request_prompt *prompt, host_trait *trait, size_t program)
{
    struct grouping groups = {};
    for (size_t i = 0; i < prompt->host_count; i++) {
        const char *value = trait(&prompt->hosts[i], program);
        if (value)
            grouping_add(&groups, value, prompt->hosts[i].name);
    }
    grouping_fold(&groups);
    for (size_t i = 1; i < groups.count; i++) {
        struct alike group = groups.items[i];
        if (group.count > groups.items[0].count) {
            groups.items[i] = groups.items[0];
            groups.items[0] = group;
        }
    }
    return groups;
}

static char *hosts_that(const struct request_prompt *prompt, host_trait *trait, size_t program)
{
    struct grouping groups = group_by(prompt, trait, program);
    char *hosts = groups.count > 0 ? xstrdup(groups.items[0].hosts) : NULL;
    grouping_free(&groups);
    return hosts;
}

/* Nearly always all hosts agree, and then there is nothing to fold. */
static struct grouping group_paths(const struct request_prompt *prompt, size_t program)
{
    const char *common = NULL;
    for (size_t i = 0; i < prompt->host_count; i++) {
        const char *path = program_path(&prompt->hosts[i], program);
        if (path && common && strcmp(path, common) != 0)
            return group_by(prompt, program_path, program);
        common = path ? path : common;
    }
    struct grouping groups = {xcalloc(1, sizeof(*groups.items)), .count = 1};
    groups.items[0].value = xstrdup(common);
    return groups;
}

/* Folding sorts the numbers of like names, and keeps other names in their order. */
static bool may_fold_ahead_of(const char *name, const char *first)
{
    return strncmp(name, first, strcspn(first, "0123456789")) == 0 && strverscmp(name, first) < 0;
}

void targets_gather(struct targets *targets, const struct request_prompt *prompt)
{
    *targets = (struct targets){
        .hosts = hosts_that(prompt, any_part, 0),
        .first_leads = true,
        .local = hosts_that(prompt, is_local, 0),
        .really_this_machine = hosts_that(prompt, is_this_machine, 0),
        .root_login = hosts_that(prompt, has_root_login, 0),
        .pkexec = hosts_that(prompt, uses_pkexec, 0),
        .left_out = group_by(prompt, why_left_out, 0),
        .same_as = group_by(prompt, same_as, 0),
        .users = group_by(prompt, login_user, 0),
        .program_count = request_program_count(prompt->request),
    };
    if (request_is_grantable(prompt->request))
        targets->grantable = hosts_that(prompt, is_grantable, 0);
    if (request_fields(prompt->request)->secret_label)
        targets->off_allowlist = hosts_that(prompt, is_off_allowlist, 0);
    for (size_t i = 0; i < prompt->host_count; i++) {
        if (!takes_part(&prompt->hosts[i]))
            continue;
        const struct prompt_host *host = &prompt->hosts[i];
        if (targets->count++ == 0) {
            targets->first = xstrdup(host->name);
            targets->first_has_root_login = targets->all_have_root_login = host->hello->root;
        }
        targets->all_have_root_login &= host->hello->root;
        targets->first_leads &= !may_fold_ahead_of(host->name, targets->first);
    }
    targets->programs = xcalloc(targets->program_count, sizeof(*targets->programs));
    for (size_t i = 0; i < targets->program_count; i++)
        targets->programs[i] =
            (struct program_facts){group_paths(prompt, i), hosts_that(prompt, is_writable, i),
                                   hosts_that(prompt, goes_through_env, i)};
}

void targets_free(struct targets *targets)
{
    for (size_t i = 0; i < targets->program_count; i++) {
        grouping_free(&targets->programs[i].paths);
        free(targets->programs[i].writable_on);
        free(targets->programs[i].through_env_on);
    }
    free(targets->programs);
    grouping_free(&targets->left_out);
    grouping_free(&targets->same_as);
    grouping_free(&targets->users);
    free(targets->hosts);
    free(targets->first);
    free(targets->local);
    free(targets->really_this_machine);
    free(targets->root_login);
    free(targets->pkexec);
    free(targets->grantable);
    free(targets->off_allowlist);
}
