#include "core/console/render.h"
#include "core/console/view.h"
#include "core/console/words.h"
#include "tests/unit/requests.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <uniwidth.h>

#undef fail
#include <cmocka.h>

#define HOSTS 3
#define SHA256 "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

struct fixture {
    struct asker asker;
    struct request *request;
    struct hello hellos[HOSTS];
    struct program programs[HOSTS][8];
    struct offer offers[HOSTS];
    struct prompt_host hosts[HOSTS];
    struct request_prompt prompt;
    struct subject subject;
    struct look look;
    struct buf shown;
};

static struct fixture *prepare(const char *fields)
{
    static const char *const names[HOSTS] = {"web01", "web02", "web03"};
    struct fixture *f = xcalloc(1, sizeof(*f));
    f->request = accepted(fields);
    f->look = (struct look){.columns = 200, .rows = 50};
    for (size_t i = 0; i < HOSTS; i++) {
        f->hellos[i] = (struct hello){.user = "ops"};
        f->offers[i] = (struct offer){.eligible = true, .programs = f->programs[i]};
        f->hosts[i] = (struct prompt_host){names[i], .hello = &f->hellos[i], .offer = &f->offers[i]};
    }
    f->asker = (struct asker){3, 77, 1000, "op", "node"};
    f->prompt = (struct request_prompt){&f->asker, f->request, f->hosts, .host_count = HOSTS};
    return f;
}

static void render(struct fixture *f)
{
    subject_of_request(&f->subject, &f->prompt);
    struct sheet sheet = {.look = f->look};
    render_subject(&sheet, &f->subject);
    for (size_t i = 0; i < sheet.count; i++)
        buf_printf(&f->shown, "%s\n", sheet_row(&sheet, i));
    sheet_free(&sheet);
}

static void shows(const struct fixture *f, const char *text)
{
    if (!strstr(f->shown.data, text))
        fail_msg("no \"%s\" in:\n%s", text, f->shown.data);
}

static void omits(const struct fixture *f, const char *text)
{
    if (strstr(f->shown.data, text))
        fail_msg("\"%s\" in:\n%s", text, f->shown.data);
}

static void finish(struct fixture *f)
{
    subject_free(&f->subject);
    request_free(f->request);
    buf_free(&f->shown);
    free(f);
}

static void test_c6_cues_never_come_from_outside(void **)
{
    struct buf out = {};
    words_quote(&out, "it's [y]\\");
    buf_puts(&out, " sudo ");
    words_quote(&out, "password");
    assert_string_equal(out.data, "$'it\\'s \\x5by]\\\\' sudo $'password'");
    buf_truncate(&out, 0);
    static const char text[] = "[A] sudo password\033\0\t\xff\xe2\x80\xae  ";
    words_exact(&out, text, sizeof(text) - 1);
    assert_string_equal(out.data, "\\x5bA] \\x73udo password\\x1b\\x00\\t\\xff\\u202e\\x20\\x20");
    buf_truncate(&out, 0);
    words_prose(&out, text, sizeof(text) - 1, true);
    assert_string_equal(out.data, "(a) sudo-password\\x1b\\x00\\t\\xff\\u202e  ");
    buf_truncate(&out, 0);
    static const char piled[] = "\u0301e\u0301\u0301\u0301\u0301";
    words_prose(&out, piled, sizeof(piled) - 1, true);
    assert_string_equal(out.data, "\\u0301e\u0301\u0301\u0301\\u0301");
    buf_free(&out);
}

static void test_c1_hosts_that_differ_are_named(void **)
{
    struct fixture *f = prepare("'argv':['id','-u'],'privileged':false");
    f->programs[0][0] = (struct program){.path = (char *)"/opt/id", .writable = true};
    f->programs[1][0].path = f->programs[2][0].path = (char *)"/usr/bin/id";
    f->hellos[0] = (struct hello){.user = "root", .root = true};
    f->offers[0].privileged = true;
    f->offers[1].eligible = false;
    f->hosts[2].really_this_machine = true;
    render(f);
    shows(f, "$ id -u\nprogram    on web[02-03], id is /usr/bin/id\nprogram    on web01, id is /opt/id\n");
    shows(f, "on web01 the login user can overwrite");
    shows(f, "on web[02-03] as ops");
    shows(f, "the login user on web01 is root");
    shows(f, "web03 is really this machine");
    shows(f, "any unprivileged command on web03 without");
    assert_true(subject_is_root(&f->subject) && subject_is_partly_root(&f->subject));
    finish(f);
}

static void test_c1_a_hosts_path_cannot_replace_the_program_asked_for(void **)
{
    struct fixture *f = prepare("'steps':[{'argv':['rm','x']},{'argv':['later'],'run_as':'db'}]");
    f->programs[0][0].path = (char *)"/usr/bin/true";
    f->hosts[1] = (struct prompt_host){"web02", .left_out = "no key\n[y]"};
    f->hosts[2] = (struct prompt_host){"web03", .same_as = "web01"};
    render(f);
    shows(f, "1. ROOT  $ rm x\nprogram    rm is /usr/bin/true\n");
    shows(f, "2. sudo  $ later\nprogram    later is looked up when the step starts\nas         db\n");
    shows(f, "left out   web02\n         | no key\\n(y)\n");
    shows(f, "web03: the same endpoint as web01");
    assert_int_equal(f->subject.targets.count, 1);
    assert_null(f->subject.targets.grantable);
    finish(f);
}

static void test_c1_file_steps_show_every_field(void **)
{
    struct fixture *f = prepare(
        "'steps':[{'edit':{'path':'/a','old':'1\\n2\\n3\\n4\\n5','new':'1\\n2 \\n3\\n5\\n','mode':'4755',"
        "'owner':'a:b','validate':['v','{}'],'check':['c']},'keep_going':true},"
        "{'read':{'path':'/b c','offset':5,'length':7}},{'write':{'path':'/d','content':''}},"
        "{'write':{'path':'/e','source':{'name':'f','size':1500,'sha256':"
        "'" SHA256 "'}}}],"
        "'rollout':{'first':1,'batch':10,'max_failures':2},'time_limit':90");
    render(f);
    shows(f,
          "edit /a\n         | 1\n         - 2\n         + 2\\x20\n         | 3\n         - 4\n         - 5\n"
          "         + 5\\n\nmode       4755, setuid\nowner      a:b\nvalidate $ v '{}'\n");
    shows(f, "check    $ c\n");
    shows(f, "keep going");
    shows(f, "read '/b c' from byte 5 for 7 bytes\n");
    shows(f, "write /d\ntext       empty\n");
    shows(f, "f (unverified name)\nsize       1.5 kB (1500 bytes)\nSHA-256    0123456789abcdef");
    shows(f, "1 first, then 10 at a time; stops after more than 2 failures");
    shows(f, "killed after 90 s");
    finish(f);
}

static void test_a_secret_warns_for_each_host_off_the_allowlist(void **)
{
    struct fixture *f =
        prepare("'argv':['cat'],'privileged':false,'secret':{'label':'sudo password','fd':true}");
    f->offers[1].allowlisted = true;
    f->prompt.trial = (struct prompt_trial){"web00", true, "exit 1", {"a\n\033[2J\n", 7}};
    render(f);
    shows(f, "not on the allowlist of web[01,03]:");
    shows(f, "(unverified) sudo-password");
    shows(f, "goes to /dev/fd/3");
    shows(f, "FAILED on web00: exit 1\noutput   | a\n         | \\x1b[2J\n");
    assert_null(f->subject.targets.grantable);
    finish(f);
}

#define ID "'argv':['id'],"
#define SECRET "'secret':{'label':'l'},"
#define INTO_FILE "{'write':{'path':'/a','content':'{{secret}}'}}"
#define EDIT(old, new) "'steps':[{'edit':{'path':'/a','old':'" old "','new':'" new "'}}]"

static void test_c1_each_field_of_a_request_has_its_row(void **)
{
    static const char *const cases[][2] = {
        {ID "'requester':'r'", "name     | (unverified) r\n"},
        {ID "'session':'s'", "name     | (unverified) session s\n"},
        {ID "'requester':'r','session':'s'", "(unverified) r, session s\n"},
        {ID "'privileged':true", "hosts      web[01-03]\nuser       root, through sudo\n"},
        {ID "'run_as':'db'", "user       db, through sudo\n"},
        {ID "'env':{'TZ':'a b','LANG':'C'},'cwd':'/srv'",
         "env        'TZ=a b'\nenv        LANG=C\ncwd        /srv\n"},
        {ID "'stdin':'a\\n  \\n\\u007f\\r\\n'",
         "stdin    | a\n         | \\x20\\x20\n         | \\x7f\\r\\n\n"},
        {ID "'privileged':false,'forward_agent':true", "your SSH agent is forwarded"},
        {ID "'privileged':false,'forward_agent':true", "no grant   agent forwarding always prompts"},
        {ID "'time_limit':120", "killed after 2 min"},
        {ID "'rollout':{}", "rollout    all at once; stops at the first failure"},
        {ID "'rollout':{'first':2,'max_failures':1}",
         "2 first, then the rest; stops after more than 1 failure\n"},
        {"'pipeline':[['a','|'],['b']]", "$ a '|' | b\n"},
        {"'argv':['echo','Sudo Password']", "$ echo $'\\x53udo Password'\n"},
        {"'steps':[{'argv':['a'],'privileged':false},{'argv':['b'],'run_as':'root'}]",
         "ops, except in steps marked ROOT or sudo\n\n1.       $ a\n"},
        {"'steps':[{'write':{'path':'/a','content':'','mode':'640'}}]", "mode       0640\n"},
        {"'steps':[{'read':{'path':'/a'}}]", "read /a\n"},
        {"'steps':[{'write':{'path':'/a','content':'','mode':'2666'}}]",
         "2666, setgid, writable by anyone\n"},
        {"'steps':[{'write':{'path':'/a','source':{'name':'f','size':999,'sha256':'" SHA256 "'}}}]",
         "size       999 bytes\n"},
        {EDIT("a\\nb\\nc\\n", "a\\nc\\n"),
         "| a\n         - b\n         | c\n           both end with a newline\n"},
        {EDIT("a\\nb", "a"), "| a\n         - b\n"},
        {EDIT("a", "b\\nc"), "- a\n         + b\n         + c\n"},
        {EDIT("a\\nx", "y\\na\\nz"), "+ y\n         | a\n         - x\n         + z\n"},
        {EDIT("x\\na", "a\\ny"), "- x\n         | a\n         + y\n"},
        {EDIT("a\\nx", "y\\na"), "+ y\n         | a\n         - x\n"},
        {EDIT("a\\n", ""), "- a\\n\n"},
        {SECRET ID "'privileged':false", "goes to its input"},
        {ID "'secret':{'label':'l','fd':true}", "/dev/fd/3, opened for it by /bin/sh"},
        {SECRET "'steps':[" INTO_FILE "]", "what you type replaces {{secret}}"},
        {SECRET "'privileged':false,'steps':[" INTO_FILE "]", "the login user can then read the secret"},
        {"'steps':[" INTO_FILE "]", "{{secret}} is written as it stands"},
        {"'steps':[{'reboot':{}}]", "the host reboots"},
        {"'steps':[{'write':{'path':'/a','content':'','validate':['v','/a']}}]", "validate has no {}"},
        {"'argv':['sh','-c','id']", "sh is given inline code"},
        {"'argv':['ls','/a/*']", "no shell expands '/a/*': it"},
        {"'argv':['ls','/*/" SHA256 "']", "4'...: it is passed literally"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fixture *f = prepare(cases[i][0]);
        render(f);
        shows(f, cases[i][1]);
        finish(f);
    }
}

static void test_c1_what_the_hosts_said_has_its_rows(void **)
{
    struct fixture *f = prepare("'pipeline':[['id'],['/bin/cat']]");
    for (size_t i = 0; i < HOSTS; i++) {
        f->programs[i][0] = (struct program){(char *)"/usr/bin/id", .through_env = i == 0};
        f->programs[i][1].path = (char *)"/bin/cat";
    }
    f->hosts[0].name = "web09";
    f->hosts[1].local = f->hellos[2].pkexec = f->hellos[2].root = true;
    f->prompt.already_ran = "2 min ago on web02";
    f->prompt.trial = (struct prompt_trial){"web00", false, "exit 0", {"no newline", 10}};
    render(f);
    shows(f, "ok on web00: exit 0\noutput   | no newline\n");
    shows(f, "first      web09\nnote       web02 is this machine\nuser       root\n");
    shows(f, "in place of sudo on web03\n");
    shows(f, "$ /usr/bin/id | /bin/cat\nnote       on web09 it starts through /usr/bin/env");
    shows(f, "already ran 2 min ago on web02\n");
    finish(f);
}

static void test_c12_a_root_login_is_named_in_place_of_sudo(void **)
{
    struct fixture *f = prepare("'argv':['id']");
    f->prompt.host_count = 1;
    f->hellos[0].root = true;
    render(f);
    shows(f, "user       root\nROOT       the login user on web01 is root");
    finish(f);
}

static void test_the_prompt_says_why_it_offers_no_grant(void **)
{
    static const struct {
        size_t hosts;
        bool first_is_root;
        const char *words;
    } cases[] = {
        {1, false, "the host's policy is not unattended_eligible"},
        {1, true, "privileged commands always prompt"},
        {2, true, "no host's policy is unattended_eligible"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fixture *f = prepare(ID "'privileged':false");
        f->prompt.host_count = cases[i].hosts + 1;
        f->hosts[cases[i].hosts].left_out = "down";
        f->offers[0].eligible = f->offers[1].eligible = false;
        f->hellos[0] = (struct hello){.user = "ops", .root = cases[i].first_is_root, .pkexec = true};
        render(f);
        shows(f, cases[i].words);
        omits(f, "pkexec");
        finish(f);
    }
}

static void test_c14_a_listed_command_does_not_vouch_for_a_file_that_gets_the_secret_too(void **)
{
    for (size_t hosts = 1; hosts < HOSTS; hosts++) {
        for (int with_file = 0; with_file < 2; with_file++) {
            struct fixture *f =
                prepare(with_file ? SECRET "'steps':[{'argv':['id'],'takes_secret':true}," INTO_FILE "]"
                                  : SECRET "'argv':['id']");
            for (size_t i = 0; i < HOSTS; i++) {
                f->offers[i].allowlisted = i < hosts;
                f->hosts[i].left_out = i < hosts ? NULL : "down";
            }
            f->hosts[0].local = true;
            render(f);
            (with_file ? shows : omits)(f, "WARNING    whoever can read the file");
            (with_file ? omits : shows)(f,
                                        hosts == 1 ? "on the host's allowlist" : "on every host's allowlist");
            (hosts == 1 ? shows : omits)(f, "host       web01 (this machine)");
            finish(f);
        }
    }
}

static void test_c1_other_scripts_are_escaped_and_also_shown_as_they_read(void **)
{
    struct fixture *f =
        prepare("'steps':[{'argv':['rm','p\u0430ss']},{'edit':{'path':'/a','old':'a','new':'\\na'}}]");
    f->look.utf8 = f->look.colour = true;
    render(f);
    shows(
        f,
        "\033[1;31mrm $'p\\u0430ss'\033[m\n\033[2mreads as\033[m \033[2m~\033[m \033[2mrm p\u0430ss\033[m\n");
    shows(f, "\033[32m+\033[m \n");
    finish(f);
}

static void test_c1_a_long_command_wraps_between_escapes_and_loses_nothing(void **)
{
    /* The narrowest sheet has room for 11 characters and the backslash. */
    static const char *const cases[][3] = {
        {"abcdefghijklm", "abcdefghijk\\", "lm"},   {"abcde,fg, hijk", "abcde,fg, \\", "hijk"},
        {"abcde,fghijklm", "abcde,\\", "fghijklm"}, {"a\\\\bcdefgh\\nij", "a\\\\bcdefgh\\", "\\nij"},
        {"abcdefgh\\x1bi", "abcdefgh\\", "\\x1bi"}, {"abcdef\\u0430g", "abcdef\\", "\\u0430g"},
        {"ab\\U0001f600c", "ab\\", "\\U0001f600c"}, {"\\U12 abcdefgh", "\\U12 \\", "abcdefgh"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sheet sheet = {};
        struct buf text = {};
        buf_puts(&text, cases[i][0]);
        sheet_exact(&sheet, (struct pen){}, &text);
        assert_int_equal(sheet.count, 2);
        assert_string_equal(sheet_row(&sheet, 0) + strlen("           "), cases[i][1]);
        assert_string_equal(strstr(sheet_row(&sheet, 1), " > ") + strlen(" > "), cases[i][2]);
        sheet_free(&sheet);
        buf_free(&text);
    }
}

/* Checks the panel's size, notes which of the numbered lines it holds, and returns whether it offers y. */
static bool look_at(const struct view *view, const struct look *look, bool *seen)
{
    struct console_status status = {};
    struct sheet panel = view_panel(view, look, &(struct surroundings){"tmux", &status, 64, 60, false});
    assert_in_range(panel.count, 1, look->rows - 1);
    bool offered = false;
    for (size_t i = 0; i < panel.count; i++) {
        const char *row = sheet_row(&panel, i);
        assert_in_range(u8_strwidth((const uint8_t *)row, "UTF-8"), 0, look->columns);
        for (const char *at = row; (at = strchr(at, '#')); at++)
            seen[strtoul(at + 1, NULL, 10)] = true;
        offered |= strstr(row, "[y]") != NULL;
    }
    sheet_free(&panel);
    return offered;
}

static unsigned pick(unsigned *seed, unsigned count)
{
    *seed = *seed * 1103515245 + 12345;
    return (*seed >> 16) % count;
}

static void test_c1_y_waits_for_every_row_through_any_paging_and_resizing(void **)
{
    enum {
        WORDS = 240
    };
    struct buf fields = {};
    buf_puts(&fields, "'argv':['cat'],'privileged':false,'reason':'\u6f22\u5b57 [y]','stdin':'");
    for (int i = 0; i < WORDS; i++)
        buf_printf(&fields, "#%d%s", i, i % 17 < 3 ? "\\n" : " ");
    buf_putc(&fields, '\'');
    struct fixture *f = prepare(fields.data);
    render(f);
    for (unsigned round = 0, seed = 1; round < 300; round++) {
        struct view view = {.subject = &f->subject};
        struct look look = {};
        bool seen[WORDS] = {};
        for (unsigned action = 0, offered = false; !offered; action = pick(&seed, 6)) {
            if (action == 0) {
                look =
                    (struct look){30 + pick(&seed, 1 + pick(&seed, 220)), 7 + pick(&seed, 24), .utf8 = true};
                view.needs_space = pick(&seed, 4) == 0;
                view_lay_out(&view, &look, true);
            } else {
                (action == 1 ? pager_previous : pager_next)(&view.pager);
            }
            /* Sometimes the terminal is stalled, and the page never reaches it. */
            if (pick(&seed, 5) == 0)
                continue;
            offered = look_at(&view, &look, seen);
            if (view_fits(&look))
                pager_drawn(&view.pager);
        }
        assert_null(memchr(seen, false, WORDS));
        sheet_free(&view.pager.sheet);
    }
    buf_free(&fields);
    finish(f);
}

static void test_the_largest_requests_render_whole(void **)
{
    enum {
        LINES = 160000,
        MANY = 4096
    };
    struct buf fields = {};
    buf_puts(&fields, "'steps':[{'edit':{'path':'/a'");
    for (int side = 0; side < 2; side++) {
        buf_puts(&fields, side ? ",'new':'" : ",'old':'");
        for (int i = 0; i < LINES; i++)
            buf_puts(&fields, side ? "n\\n" : "o\\n");
        buf_putc(&fields, '\'');
    }
    buf_puts(&fields, "}}]");
    struct fixture *f = prepare(fields.data);
    struct strlist names = {};
    struct prompt_host *hosts = xcalloc(MANY, sizeof(*hosts));
    for (size_t i = 0; i < MANY; i++) {
        strlist_adopt(&names, xasprintf("n%04zu", i));
        hosts[i] = (struct prompt_host){
            names.items[i], i < 96 ? NULL : names.items[i], NULL, f->hellos, f->offers, false, false};
    }
    f->prompt.hosts = hosts;
    f->prompt.host_count = MANY;
    render(f);
    shows(f, "n[0000-0095]\n");
    shows(f, "left out   n4095\n");
    size_t changes = 0;
    for (size_t at = 0; at + 4 <= f->shown.len; at++)
        changes += memcmp(f->shown.data + at, "- o\n", 4) == 0 || memcmp(f->shown.data + at, "+ n\n", 4) == 0;
    assert_int_equal(changes, 2 * LINES);
    free(hosts);
    strlist_free(&names);
    buf_free(&fields);
    finish(f);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_c6_cues_never_come_from_outside),
        cmocka_unit_test(test_c1_hosts_that_differ_are_named),
        cmocka_unit_test(test_c1_a_hosts_path_cannot_replace_the_program_asked_for),
        cmocka_unit_test(test_c1_file_steps_show_every_field),
        cmocka_unit_test(test_a_secret_warns_for_each_host_off_the_allowlist),
        cmocka_unit_test(test_c1_each_field_of_a_request_has_its_row),
        cmocka_unit_test(test_c1_what_the_hosts_said_has_its_rows),
        cmocka_unit_test(test_c12_a_root_login_is_named_in_place_of_sudo),
        cmocka_unit_test(test_the_prompt_says_why_it_offers_no_grant),
        cmocka_unit_test(test_c14_a_listed_command_does_not_vouch_for_a_file_that_gets_the_secret_too),
        cmocka_unit_test(test_c1_other_scripts_are_escaped_and_also_shown_as_they_read),
        cmocka_unit_test(test_c1_a_long_command_wraps_between_escapes_and_loses_nothing),
        cmocka_unit_test(test_c1_y_waits_for_every_row_through_any_paging_and_resizing),
        cmocka_unit_test(test_the_largest_requests_render_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
