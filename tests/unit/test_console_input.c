/* The key handler, from bytes on a descriptor to the answer that a gate gets. Nothing here waits for a clock.
 */
#include "core/console/state.h"
#include "tests/unit/requests.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

#define CHALLENGE "0123456789abcdef0123456789abcdef"
#define PLAIN "'argv':['cat'],'privileged':false"
#define WITH_SECRET PLAIN ",'secret':{'label':'l'}"
#define PASTED(text) "\033[200~" text "\033[201~"

static const struct offer eligible = {CHALLENGE, .eligible = true, .programs = &(struct program){}};
static const struct asker asker = {.number = 1};

static struct desk {
    struct console console;
    int keyboard;
    struct request *request;
    struct buf events; /* what the console has told the router */
    struct approval *approval;
    bool cannot_lock;
} desk;

static struct console *const console = &desk.console;

/* In place of libc's, which never fails for root. */
int mlock(const void *, size_t)
{
    return desk.cannot_lock ? -1 : 0;
}

static void on_done(void *, const struct prompt_reply *reply)
{
    const char *text = reply->password ? reply->password->data : reply->message;
    buf_printf(&desk.events, "%s %s%s%s%s;", reply->end == PROMPT_ACCEPTED ? "accepted" : "denied",
               reply->key ? reply->key : "unasked", text ? ": " : "", text ? text : "",
               reply->no_secret ? ", no secret" : "");
    assert_true(!reply->approval || reply->end == PROMPT_ACCEPTED);
    secret_free(reply->password);
    approval_free(desk.approval);
    desk.approval = reply->approval;
}

static void on_revoke(void *)
{
    buf_puts(&desk.events, "revoked;");
}

static void on_stop(void *)
{
    buf_puts(&desk.events, "stopped;");
}

static void describe(void *, struct console_status *)
{
}

static int set_up(void **)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
    desk = (struct desk){.keyboard = ends[1]};
    console->terminal.fd = ends[0];
    console->handler = (struct console_handler){on_revoke, on_stop, .describe = describe};
    TAILQ_INIT(&console->urgent);
    TAILQ_INIT(&console->waiting);
    TAILQ_INIT(&console->ended);
    history_init(&console->history);
    return 0;
}

static int tear_down(void **)
{
    prompts_free(console);
    history_free(&console->history);
    approval_free(desk.approval);
    request_free(desk.request);
    buf_free(&desk.events);
    close(desk.keyboard);
    close(console->terminal.fd);
    return 0;
}

/* The page has been on screen for long. */
static void draw(void)
{
    prompts_advance(console, now_ms());
    view_lay_out(&console->view, &(struct look){.columns = 80, .rows = 24}, false);
    pager_drawn(&console->view.pager);
    console->view.first_drawn_at = console->view.page_drawn_at = 0;
}

static void ask(const char *members)
{
    static const struct hello hello = {.user = "ops"};
    static const struct prompt_host hosts[] = {{"a", .hello = &hello, .offer = &eligible},
                                               {"b", .hello = &hello, .offer = &eligible}};
    request_free(desk.request);
    desk.request = accepted(members);
    console_ask_request(console, &(struct request_prompt){&asker, desk.request, hosts, .host_count = 2},
                        on_done, NULL);
    draw();
}

static struct prompt *ask_password(void)
{
    desk.request = desk.request ? desk.request : accepted(PLAIN);
    struct password_prompt what = {&asker, desk.request, "a", .host_count = 1};
    struct prompt *prompt = console_ask_password(console, &what, on_done, NULL);
    draw();
    return prompt;
}

/* The bytes come together, with a long pause on either side. */
static void send_bytes(const char *bytes, size_t length)
{
    input_read(console);
    console->keyboard.last_at -= 1000;
    assert_int_equal(write(desk.keyboard, bytes, length), length);
    input_read(console);
    console->keyboard.due = 0;
    input_read(console);
    prompts_advance(console, now_ms());
}

static void type(const char *text)
{
    send_bytes(text, strlen(text));
}

static void assert_told(const char *events)
{
    assert_string_equal(buf_text(&desk.events), events);
    buf_truncate(&desk.events, 0);
}

/* Returns whether the answer asks for a grant. */
static bool check_answer(const struct offer *offer, bool may_grant, const char *secret)
{
    struct evbuffer *output = evbuffer_new();
    struct frame frame;
    struct answer answer;
    assert_true(approval_answer(desk.approval, offer, may_grant, 7, output));
    assert_int_equal(frame_peek(output, MIB, &frame), FRAME_READY);
    if (secret) {
        assert_true(frame.type == FRAME_SECRET && frame.length == strlen(secret));
        assert_memory_equal(frame.payload, secret, frame.length);
        frame_drain(output, &frame);
        assert_int_equal(frame_peek(output, MIB, &frame), FRAME_READY);
    }
    assert_true(frame.type == FRAME_ANSWER && frame.job == 7);
    assert_true(answer_read(&frame, &answer, &(struct problem){}));
    assert_string_equal(answer.challenge, CHALLENGE);
    evbuffer_free(output);
    return answer.grant;
}

static void test_c2_only_y_a_and_c_make_an_approval(void **)
{
    for (char key = 1; key < 0x7F; key++) {
        ask(PLAIN);
        type((char[]){key, '\0'});
        assert_int_equal(desk.approval != NULL, strchr("yac", key) != NULL);
        bool ends = strchr("yacnx\r\n\033", key);
        assert_int_equal(console->current == NULL, ends);
        if (!ends)
            prompts_stop(console);
        approval_free(desk.approval);
        desk.approval = NULL;
    }
}

static void test_c4_only_a_asks_for_a_grant_and_only_where_one_can_hold(void **)
{
    for (const char *key = "yac"; *key; key++) {
        ask(PLAIN);
        send_bytes(key, 1);
        assert_int_equal(approval_key(desk.approval), *key);
        for (unsigned bits = 0; bits < 8; bits++) {
            struct offer offer = {CHALLENGE, .eligible = bits & 1, .privileged = !(bits & 2)};
            assert_int_equal(check_answer(&offer, bits & 4, NULL), *key == 'a' && bits == 7);
        }
    }
}

static void test_c2_y_waits_for_the_last_page_and_for_each_drawing(void **)
{
    ask(PLAIN ",'stdin':'\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n\\n'");
    type("y");
    type(" ");
    type("y");
    assert_true(console->hint_until > 0);
    draw();
    type("b");
    assert_int_equal(console->view.pager.top, 0);
    console->view.mode = VIEW_HELP;
    type("y");
    type("y");
    assert_told("");
    draw();
    type("y");
    assert_told("accepted y;");
}

static void test_c2_after_a_withdrawal_only_space_opens_the_next_prompt(void **)
{
    ask(PLAIN);
    console->current->was_shown = true;
    console_withdraw(console, console->current, "");
    type("y");
    ask(PLAIN);
    type("y");
    type(" ");
    assert_told("");
    draw();
    type("y");
    assert_told("accepted y;");
}

static void test_c2_a_prompt_expires_at_its_deadline_and_a_later_key_does_nothing(void **)
{
    ask(PLAIN);
    int64_t deadline = console->current->deadline;
    prompts_advance(console, deadline - 1);
    assert_told("");
    prompts_advance(console, deadline);
    type("y");
    assert_told("denied unasked;");
}

static void test_the_keys_that_need_no_prompt(void **)
{
    type("r");
    type("x");
    assert_told("revoked;stopped;");
    type("?");
    type(PASTED("q\003"));
    assert_true(console->wants_help && !console->quitting);
    for (const char *key = "q\003"; *key; key++) {
        console->quitting = false;
        send_bytes(key, 1);
        assert_true(console->quitting);
    }
}

static void test_a_message_is_edited_sent_or_dropped(void **)
{
    ask(PLAIN);
    type("m");
    type("\x7f\001wrong\025y\tq\xC3\xA9\x7fzz\b\r");
    assert_told("denied m: y\tqz;");
    ask(PLAIN);
    type("m");
    type("dropped");
    type("\033");
    draw();
    type("m");
    type("\r");
    assert_told("denied m;");
}

static void test_c14_a_secret_follows_y_and_goes_out_before_the_answer(void **)
{
    static const char pasted[] = PASTED("one\r\0two\003\n\n") "\r";
    ask(WITH_SECRET);
    type("y");
    assert_told("");
    send_bytes(pasted, sizeof(pasted) - 1);
    assert_told("accepted y;");
    assert_false(check_answer(&eligible, true, "one\ntwo\003"));

    static const char *const refusals[][2] = {{"\r", "denied Enter, no secret;"},
                                              {"\033", "denied Esc, no secret;"},
                                              {"\004", "denied Ctrl-D, no secret;"},
                                              {"half\004\003", "denied Ctrl-C, no secret;"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        ask(WITH_SECRET);
        type("y");
        type(refusals[i][0]);
        assert_told(refusals[i][1]);
    }
}

static void test_c5_without_locked_memory_nothing_is_typed_or_sent(void **)
{
    ask(WITH_SECRET);
    type("y");
    type("secret\r");
    assert_told("accepted y;");
    desk.cannot_lock = true;
    struct evbuffer *output = evbuffer_new();
    assert_false(approval_answer(desk.approval, &eligible, false, 7, output));
    assert_int_equal(evbuffer_get_length(output), 0);
    evbuffer_free(output);
    for (const char *key = "ym"; *key; key++) {
        ask(WITH_SECRET);
        send_bytes(key, 1);
        assert_told("denied unasked;");
    }
}

static void test_c5_a_password_holds_no_type_ahead_and_is_never_cut_short(void **)
{
    keyboard_feed(&console->keyboard, 'q', (struct arrival){1000, 1000});
    ask_password();
    console->view.first_drawn_at = NEVER;
    type("ahead\r");
    draw();
    char too_long[SECRET_LIMIT + 200];
    send_bytes(memset(too_long, 'x', sizeof(too_long)), sizeof(too_long));
    type("\r");
    assert_told("");
    type("\025right\r");
    assert_told("accepted Enter: right;");
    assert_null(desk.approval);
    assert_false(console->quitting);
}

static void test_c2_the_rest_of_an_interrupted_password_is_no_key(void **)
{
    for (const char *end = "\r\n\003"; *end; end++) {
        struct prompt *prompt = ask_password();
        type("half");
        console_withdraw(console, prompt, "");
        type("r");
        type(PASTED("\r"));
        type("r");
        send_bytes(end, 1);
        assert_told("");
        type("r");
        assert_told("revoked;");
    }
    assert_false(console->quitting);
}

static void stop_blocking(int)
{
    fcntl(console->terminal.fd, F_SETFL, O_NONBLOCK);
}

static void test_the_terminal_is_gone_at_its_end_or_an_error_but_not_at_a_signal(void **)
{
    int fd = console->terminal.fd;
    fcntl(fd, F_SETFL, 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stop_blocking}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
    input_read(console);
    assert_false(console->gone);

    console->terminal.fd = desk.keyboard; /* not open for reading */
    input_read(console);
    assert_true(console->gone);

    console->gone = false;
    console->terminal.fd = fd;
    dup2(fd, desk.keyboard);
    input_read(console);
    assert_true(console->gone);
}

#define AT_A_DESK(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT_A_DESK(test_c2_only_y_a_and_c_make_an_approval),
        AT_A_DESK(test_c4_only_a_asks_for_a_grant_and_only_where_one_can_hold),
        AT_A_DESK(test_c2_y_waits_for_the_last_page_and_for_each_drawing),
        AT_A_DESK(test_c2_after_a_withdrawal_only_space_opens_the_next_prompt),
        AT_A_DESK(test_c2_a_prompt_expires_at_its_deadline_and_a_later_key_does_nothing),
        AT_A_DESK(test_the_keys_that_need_no_prompt),
        AT_A_DESK(test_a_message_is_edited_sent_or_dropped),
        AT_A_DESK(test_c14_a_secret_follows_y_and_goes_out_before_the_answer),
        AT_A_DESK(test_c5_without_locked_memory_nothing_is_typed_or_sent),
        AT_A_DESK(test_c5_a_password_holds_no_type_ahead_and_is_never_cut_short),
        AT_A_DESK(test_c2_the_rest_of_an_interrupted_password_is_no_key),
        AT_A_DESK(test_the_terminal_is_gone_at_its_end_or_an_error_but_not_at_a_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
