/* Tests the layer below core/router/audit.h, so that no head reaches this machine's syslog. */
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/router/audit_file.h"

#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

struct fixture {
    char home[32];
    char *folder;
    char *path;
    struct audit_file *log;
    struct problem problem;
};

static struct audit_file *open_log(struct fixture *f)
{
    struct audit_file *log = audit_file_new(xstrdup(f->folder));
    assert_true(audit_file_append(log, NULL, NULL, &f->problem));
    return log;
}

static int set_up(void **state)
{
    struct fixture *f = *state = xcalloc(1, sizeof(*f));
    snprintf(f->home, sizeof(f->home), "/tmp/fleetgate-audit-XXXXXX");
    assert_non_null(mkdtemp(f->home));
    setenv("XDG_STATE_HOME", f->home, 1);
    f->folder = state_path("", &f->problem);
    f->path = state_path(AUDIT_NAME, &f->problem);
    signal(SIGXFSZ, SIG_IGN);
    f->log = open_log(f);
    return 0;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    audit_file_free(f->log);
    nftw(f->home, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(f->folder);
    free(f->path);
    free(f);
    return 0;
}

static bool note(struct fixture *f, const char *host)
{
    json_object *fields = js_object();
    js_set_string(fields, "host", host);
    bool written = audit_file_append(f->log, "note", fields, &f->problem);
    json_object_put(fields);
    return written;
}

static void restart(struct fixture *f)
{
    audit_file_free(f->log);
    f->log = open_log(f);
}

static void append(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    assert_true(write_all(fd, text, strlen(text)));
    close(fd);
}

static off_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

/* Checks that the file continues the chain from *head, and returns its lines. */
static json_object *read_chain(const char *path, struct audit_head *head)
{
    struct buf text = {};
    struct problem problem;
    json_object *lines = js_array();
    assert_true(read_file(path, 2 * AUDIT_ROTATE_SIZE, &text));
    for (const char *at = text.data; at < text.data + text.len;) {
        struct audit_line line;
        const char *end = memchr(at, '\n', text.len - (size_t)(at - text.data));
        assert_non_null(end);
        assert_true(audit_line_split(at, (size_t)(end - at), &line));
        assert_true(audit_line_is_intact(&line));
        assert_int_equal(line.seq, head->seq + 1);
        assert_memory_equal(line.prev, head->hash, AUDIT_HASH_DIGITS);
        *head = audit_line_head(&line);
        assert_non_null(js_append(lines, js_parse(at, line.length, &problem)));
        at = end + 1;
    }
    buf_free(&text);
    return lines;
}

static void assert_events(const char *path, struct audit_head head, const char *expected)
{
    struct buf events = {};
    json_object *lines = read_chain(path, &head);
    for (size_t i = 0; i < js_length(lines); i++)
        buf_printf(&events, "%s%s", i > 0 ? " " : "",
                   js_string(json_object_array_get_idx(lines, i), "event"));
    assert_string_equal(buf_text(&events), expected);
    buf_free(&events);
    json_object_put(lines);
}

static struct audit_head head_of(const char *path)
{
    struct audit_head head = audit_head_empty();
    json_object_put(read_chain(path, &head));
    return head;
}

static void test_chain_goes_on_after_a_restart(void **state)
{
    struct fixture *f = *state;
    assert_true(audit_file_append(f->log, "start", NULL, &f->problem));
    assert_true(note(f, "a\n\"b\"\x1b"));
    restart(f);
    assert_true(audit_file_append(f->log, "stop", NULL, &f->problem));
    assert_events(f->path, audit_head_empty(), "start note stop");
}

static void test_log_is_closed_to_other_accounts(void **state)
{
    struct fixture *f = *state;
    struct stat status;
    chmod(f->path, 0644);
    assert_true(note(f, "a"));
    assert_int_equal(stat(f->path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void test_torn_line_is_recorded(void **state)
{
    struct fixture *f = *state;
    assert_true(note(f, "a"));
    append(f->path, "{\"v\":1,\"seq\":2,\"ti");
    restart(f);
    assert_true(note(f, "b"));
    assert_events(f->path, audit_head_empty(), "note torn note");
    struct audit_head head = audit_head_empty();
    json_object *lines = read_chain(f->path, &head);
    assert_string_equal(js_string(json_object_array_get_idx(lines, 1), "text"), "{\"v\":1,\"seq\":2,\"ti");
    json_object_put(lines);
}

static bool note_within(struct fixture *f, off_t most_bytes)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = (rlim_t)most_bytes, .rlim_max = before.rlim_max});
    bool written = note(f, "b");
    setrlimit(RLIMIT_FSIZE, &before);
    return written;
}

static void test_short_write_leaves_the_log_as_it_was(void **state)
{
    struct fixture *f = *state;
    assert_true(note(f, "a"));
    off_t size = size_of(f->path);
    for (off_t room = 0; room < size; room++) {
        assert_false(note_within(f, size + room));
        assert_int_equal(size_of(f->path), size);
    }
    assert_non_null(strstr(f->problem.text, f->path));
    assert_true(note(f, "c"));
    assert_events(f->path, audit_head_empty(), "note note");
}

static void test_torn_line_is_kept_until_it_can_be_recorded(void **state)
{
    struct fixture *f = *state;
    append(f->path, "{\"v\"");
    assert_false(note_within(f, 20));
    assert_int_equal(size_of(f->path), 4);
    assert_true(note(f, "c"));
    assert_events(f->path, audit_head_empty(), "torn note");
}

static void test_read_only_log_is_refused_until_mended(void **state)
{
    struct fixture *f = *state;
    chmod(f->path, 0400);
    assert_false(note(f, "a"));
    assert_false(note(f, "a"));
    chmod(f->path, 0600);
    assert_true(note(f, "b"));
    assert_events(f->path, audit_head_empty(), "note");
}

static void test_removed_log_goes_on_with_a_gap(void **state)
{
    struct fixture *f = *state;
    assert_true(note(f, "a"));
    struct audit_head head = head_of(f->path);
    assert_int_equal(unlink(f->path), 0);
    assert_int_equal(rmdir(f->folder), 0);
    assert_true(note(f, "b"));
    assert_events(f->path, head, "gap note");
}

static void test_emptied_log_goes_on_with_a_gap(void **state)
{
    struct fixture *f = *state;
    assert_true(note(f, "a"));
    struct audit_head head = head_of(f->path);
    assert_int_equal(truncate(f->path, 0), 0);
    assert_true(note(f, "b"));
    assert_events(f->path, head, "gap note");
}

static void test_log_replaced_by_something_else_is_refused(void **state)
{
    struct fixture *f = *state;
    unlink(f->path);
    assert_int_equal(symlink("/dev/null", f->path), 0);
    assert_false(note(f, "a"));
    unlink(f->path);
    assert_int_equal(mkfifo(f->path, 0600), 0);
    assert_false(note(f, "a"));
    assert_true(replace_file(f->path, "other text\n", 11, &f->problem));
    assert_false(note(f, "a"));
    assert_false(note(f, "a"));
    assert_int_equal(size_of(f->path), 11);
}

static void test_held_lock_fails_in_time(void **state)
{
    struct fixture *f = *state;
    int fd = open(f->folder, O_RDONLY | O_CLOEXEC);
    assert_int_equal(flock(fd, LOCK_EX), 0);
    assert_false(note(f, "a"));
    assert_non_null(strstr(f->problem.text, "locked"));
    close(fd);
    assert_true(note(f, "b"));
}

static void test_two_processes_share_one_chain(void **state)
{
    struct fixture *f = *state;
    const int each = 2000;
    pid_t child = fork();
    if (child == 0)
        f->log = open_log(f);
    bool written = true;
    for (int i = 0; i < each; i++)
        written = note(f, "a") && written;
    if (child == 0)
        _exit(written ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    assert_true(written);
    assert_int_equal(status, 0);
    assert_int_equal(head_of(f->path).seq, 2 * each);
}

static void test_chain_crosses_a_rotation(void **state)
{
    struct fixture *f = *state;
    struct audit_file *other = open_log(f);
    char *large = memset(xcalloc(MIB + 1, 1), 'x', MIB);
    const size_t lines = AUDIT_ROTATE_SIZE / MIB;
    for (size_t i = 0; i < lines; i++)
        assert_true(note(f, large));
    assert_true(note(f, "a"));
    assert_true(audit_file_append(other, "stop", NULL, &f->problem));
    audit_file_free(other);

    char *archive = audit_archive_path(f->folder, lines);
    struct audit_head head = head_of(archive);
    assert_int_equal(head.seq, lines);
    assert_events(f->path, head, "rotate note stop");

    /* As after a crash between the renaming and the new file. */
    unlink(f->path);
    restart(f);
    assert_events(f->path, head, "rotate");
    free(archive);
    free(large);
}

static void test_no_damage_to_a_line_passes(void **)
{
    struct buf text = {};
    struct audit_line line;
    struct audit_head head = audit_head_empty();
    audit_line_print(&text, &head, "stop", NULL);
    size_t length = text.len - 1;
    assert_true(audit_line_split(text.data, length, &line) && audit_line_is_intact(&line));
    for (size_t i = 0; i < length; i++) {
        char *part = xstrndup(text.data, i);
        assert_false(audit_line_split(part, i, &line));
        free(part);
        text.data[i] ^= 1;
        assert_false(audit_line_split(text.data, length, &line) && audit_line_is_intact(&line));
        text.data[i] ^= 1;
    }
    buf_free(&text);
}

#define WITH_LOG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_LOG(test_chain_goes_on_after_a_restart),
        WITH_LOG(test_log_is_closed_to_other_accounts),
        WITH_LOG(test_torn_line_is_recorded),
        WITH_LOG(test_short_write_leaves_the_log_as_it_was),
        WITH_LOG(test_torn_line_is_kept_until_it_can_be_recorded),
        WITH_LOG(test_read_only_log_is_refused_until_mended),
        WITH_LOG(test_removed_log_goes_on_with_a_gap),
        WITH_LOG(test_emptied_log_goes_on_with_a_gap),
        WITH_LOG(test_log_replaced_by_something_else_is_refused),
        WITH_LOG(test_held_lock_fails_in_time),
        WITH_LOG(test_two_processes_share_one_chain),
        WITH_LOG(test_chain_crosses_a_rotation),
        cmocka_unit_test(test_no_damage_to_a_line_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
