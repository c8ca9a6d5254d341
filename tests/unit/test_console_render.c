#include "core/console/render.h"
#include "core/console/view.h"
#include "core/console/words.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <uniwidth.h>

#undef fail
#include <cmocka.h>

#define HOSTS 3

struct fixture {
    struct asker asker;
    struct request *request;
    struct hello hellos[HOSTS];
    struct program programs[HOSTS][4];
    struct offer offers[HOSTS];
    struct prompt_host hosts[HOSTS];
    struct request_prompt prompt;
    struct subject subject;
    struct buf shown;
};

/* `fields` is JSON without the braces, and with ' for ". */
static struct fixture *prepare(const char *fields)
{
    static const char *const names[HOSTS] = {"web01", "web02", "web03"};
    struct fixture *f = xcalloc(1, sizeof(*f));
    char *text = xasprintf("{'time':'2027-01-01T00:00:00Z',%s}", fields);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct problem problem = {""};
    json_object *json = js_parse(text, strlen(text), &problem);
    f->request = json ? request_validate(json, &problem) : NULL;
    assert_string_equal(problem.text, "");
    json_object_put(json);
    free(text);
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
    struct sheet sheet = {.look = {200, 50, .utf8 = false}};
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

static void finish(struct fixture *f)
{
    subject_free(&f->subject);
    request_free(f->request);
    buf_free(&f->shown);
    free(f);
}

static void test_c6_cues_never_come_from_outside(void **state UNUSED)
{
    struct buf out = {0};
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

static void test_c1_hosts_that_differ_are_named(void **state UNUSED)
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

static void test_c1_a_hosts_path_cannot_replace_the_program_asked_for(void **state UNUSED)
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

static void test_c1_file_steps_show_every_field(void **state UNUSED)
{
    struct fixture *f = prepare(
        "'steps':[{'edit':{'path':'/a','old':'1\\n2\\n3\\n4\\n5','new':'1\\n2 \\n3\\n5\\n','mode':'4755',"
        "'owner':'a:b','validate':['v','{}'],'check':['c']},'keep_going':true},"
        "{'read':{'path':'/b c','offset':5,'length':7}},{'write':{'path':'/d','content':''}},"
        "{'write':{'path':'/e','source':{'name':'f','size':1500,'sha256':"
        "'0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef'}}}],"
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

static void test_a_secret_warns_for_each_host_off_the_allowlist(void **state UNUSED)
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

/* Checks the panel's size, notes which of the numbered lines it holds, and returns whether it offers y. */
static bool look_at(const struct view *view, const struct look *look, bool *seen)
{
    struct console_status status = {0};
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

static void test_c1_y_waits_for_every_row_through_any_paging_and_resizing(void **state UNUSED)
{
    enum {
        WORDS = 240
    };
    struct buf fields = {0};
    buf_puts(&fields, "'argv':['cat'],'privileged':false,'reason':'\u6f22\u5b57 [y]','stdin':'");
    for (int i = 0; i < WORDS; i++)
        buf_printf(&fields, "#%d%s", i, i % 17 < 3 ? "\\n" : " ");
    buf_putc(&fields, '\'');
    struct fixture *f = prepare(fields.data);
    render(f);
    for (unsigned round = 0, seed = 1; round < 300; round++) {
        struct view view = {.subject = &f->subject};
        struct look look = {0};
        bool seen[WORDS] = {0};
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

static void test_the_largest_requests_render_whole(void **state UNUSED)
{
    enum {
        LINES = 160000,
        MANY = 4096
    };
    struct buf fields = {0};
    buf_puts(&fields, "'steps':[{'edit':{'path':'/a'");
    for (int side = 0; side < 2; side++) {
        buf_puts(&fields, side ? ",'new':'" : ",'old':'");
        for (int i = 0; i < LINES; i++)
            buf_puts(&fields, side ? "n\\n" : "o\\n");
        buf_putc(&fields, '\'');
    }
    buf_puts(&fields, "}}]");
    struct fixture *f = prepare(fields.data);
    struct strlist names = {0};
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
        cmocka_unit_test(test_c1_y_waits_for_every_row_through_any_paging_and_resizing),
        cmocka_unit_test(test_the_largest_requests_render_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
