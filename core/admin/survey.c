#include "core/admin/survey.h"

#include "core/base/paths.h"
#include "core/wire/greeting.h"
#include "hostsdb/policy.h"
#include "transport/shell.h"

#include <stdlib.h>
#include <string.h>

#define HOME_GATE GATE_FOLDER_IN_HOME "/fleetgated"

/* Its arguments are the places of the gate. As on a real link, a stale gate gives way to a later one. */
static const char questions[] =
    "field() { printf '%s %s\\n' \"$1\" \"$(printf %s \"$2\" | tr '\\n' ' ')\"; }\n"
    "field architecture \"$(uname -m)\"\n"
    "test \"$(id -u)\" = 0 && field root yes\n"
    "test -e " SYSTEM_POLICY_PATH " && field system-policy yes\n"
    "gate= version=\n"
    "for place do\n"
    "    test -f \"$place\" || continue\n"
    "    gate=$place version=$(\"$place\" --version 2>&1 </dev/null)\n"
    "    test \"$version\" = '" GATE_VERSION_LINE "' && break\n"
    "done\n"
    "field version \"$version\"\n"
    "if test \"$gate\" = \"$HOME/" HOME_GATE "\"; then\n"
    "    field gate '~/" HOME_GATE "'\n"
    "    field cksum \"$(cksum <\"$gate\")\"\n"
    "else field gate \"$gate\"; fi\n"
    "if test \"$version\" = '" GATE_VERSION_LINE "'; then\n"
    "    if policy=$(\"$gate\" --policy 2>&1 </dev/null); then field policy \"$policy\"\n"
    "    else field policy-problem \"${policy#fleetgated: }\"; fi\n"
    "fi\n";

void survey_script(struct buf *script, const struct route *route)
{
    char *local = route_is_local(route) ? program_path("fleetgated") : NULL;
    buf_puts(script, "set -- ");
    if (local)
        shell_add_word(script, local);
    else
        buf_puts(script,
                 GATE_FOLDER_FIRST "/fleetgated " GATE_FOLDER_SECOND "/fleetgated \"$HOME/" HOME_GATE "\"");
    buf_printf(script, "\n%s", questions);
    free(local);
}

void survey_read(struct survey *survey, const char *output)
{
    struct buf policy = {};
    struct buf flags = {};
    struct problem problem;
    survey_free(survey);
    script_field(output, "architecture", &survey->architecture);
    script_field(output, "gate", &survey->gate);
    script_field(output, "version", &survey->version);
    script_field(output, "cksum", &survey->cksum);
    script_field(output, "policy-problem", &survey->policy_problem);
    survey->gate_is_current = strcmp(buf_text(&survey->version), GATE_VERSION_LINE) == 0;
    survey->is_root = script_field(output, "root", &flags);
    survey->has_system_policy = script_field(output, "system-policy", &flags);
    if (script_field(output, "policy", &policy))
        survey->policy = js_parse(policy.data, MIN(policy.len, 8 * KIB), &problem);
    if (survey->gate_is_current && !survey->policy && survey->policy_problem.len == 0)
        buf_puts(&survey->policy_problem, "the gate does not tell its policy; run fleetgated --policy there");
    buf_free(&policy);
    buf_free(&flags);
}

void survey_free(struct survey *survey)
{
    buf_free(&survey->architecture);
    buf_free(&survey->gate);
    buf_free(&survey->version);
    buf_free(&survey->cksum);
    buf_free(&survey->policy_problem);
    json_object_put(survey->policy);
    *survey = (struct survey){};
}
