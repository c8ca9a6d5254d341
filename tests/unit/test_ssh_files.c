/* The readers of `ssh -G`, known_hosts and the agent's messages. */
#include "core/base/files.h"
#include "transport/identities.h"
#include "transport/known_hosts.h"
#include "transport/openssh_errors.h"

#include <endian.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#undef fail
#include <cmocka.h>

#define KEY "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
#define LEAST "hostname Web.example\nuser ops\nport 2222\n"

static bool parse(const char *text, struct settings *settings)
{
    struct problem problem;
    return settings_parse(text, strlen(text), settings, &problem);
}

static void test_settings_are_read(void **)
{
    struct settings settings;
    assert_true(parse(LEAST
                      "connecttimeout none\nidentitiesonly yes\nidentityfile ~/my key\nidentityfile none\n"
                      "proxycommand nc -x a  %h\nproxyusefdpass no\npubkeyauthentication true\nfuture x\n"
                      "userknownhostsfile /my home/a /b\nglobalknownhostsfile c d\nrevokedhostkeys none",
                      &settings));
    assert_int_equal(settings.port, 2222);
    assert_int_equal(settings.connect_timeout, 0);
    assert_true(settings.identities_only);
    assert_false(settings.needs_openssh);
    assert_null(settings.revoked_host_keys);
    assert_string_equal(settings.proxy_command, "nc -x a  %h");
    assert_int_equal(settings.identity_files.count, 1);
    assert_string_equal(settings.identity_files.items[0], "~/my key");
    const char *const files[] = {"/my home/a", "/b", "c", "d"};
    assert_int_equal(settings.known_hosts_files.count, COUNT_OF(files));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_string_equal(settings.known_hosts_files.items[i], files[i]);
    settings_free(&settings);

    assert_true(parse(LEAST "rekeylimit 1048576 3600\nforwardagent yes\npreferredauthentications publickey",
                      &settings));
    assert_int_equal(settings.rekey_bytes, MIB);
    assert_int_equal(settings.rekey_seconds, 3600);
    assert_null(settings.forward_agent);
    assert_false(settings.needs_openssh);
    settings_free(&settings);

    const char *const beyond[] = {LEAST "bindaddress 192.0.2.1", LEAST "hostbasedauthentication yes",
                                  LEAST "preferredauthentications gssapi-with-mic,publickey"};
    for (size_t i = 0; i < COUNT_OF(beyond); i++) {
        assert_true(parse(beyond[i], &settings));
        assert_true(settings.needs_openssh);
        settings_free(&settings);
    }
}

static void test_incomplete_settings_are_refused(void **)
{
    const char *const cases[] = {"", "hostname a\nuser b\n", LEAST "port 65536\n",
                                 "hostname \nuser b\nport 1"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings settings;
        assert_false(parse(cases[i], &settings));
        settings_free(&settings);
    }
}

static void test_tokens_are_expanded(void **)
{
    static const char *const cases[][2] = {
        {"~/%h-%p-%r-%n-%k-%u-%%h", "/home/op/Web.example-2222-ops-web-web-op-%h"},
        {"%d/${FOLDER}/~/", "/home/op/%h/~/"},
        {"%", NULL},
        {"%C", NULL},
        {"~op/key", NULL},
        {"${FOLDER", NULL},
        {"${ABSENT}", NULL},
    };
    struct settings settings;
    assert_true(parse(LEAST, &settings));
    struct tokens tokens = {&settings, "web", "op", "/home/op"};
    setenv("FOLDER", "%h", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *path = expand_path(cases[i][0], &tokens);
        assert_string_equal(path ? path : "(none)", cases[i][1] ? cases[i][1] : "(none)");
        free(path);
    }
    char *command = expand_command("~/nc ${FOLDER} %p", &tokens);
    assert_string_equal(command, "~/nc ${FOLDER} 2222");
    free(command);
    settings_free(&settings);
}

static uint32_t draw(uint32_t *seed, uint32_t below)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 16) % below;
}

static void add_random_line(struct buf *text, uint32_t *seed)
{
    static const char *const markers[] = {"", "", "", "  ", "@revoked ", "@cert-authority ", "@other ", "#"};
    static const char *const pieces[] = {"a", "B", "*", "*", "?", ",", ",!", ".", "[a]:2", "ab"};
    static const char *const hashes[] = {
        "|1|AAAAAAAAAAAAAAAAAAAAAAAAAAA=|Q7ua0FZxWAtF7ZqW1l8CykvrKBU=", /* of "ab" */
        "|1|AAAAAAAAAAAAAAAAAAAAAAAAAAA=|AAAAAAAAAAAAAAAAAAAAAAAAAAA=",
    };
    buf_puts(text, markers[draw(seed, COUNT_OF(markers))]);
    if (draw(seed, 8) == 0) {
        buf_puts(text, hashes[draw(seed, COUNT_OF(hashes))]);
    } else {
        for (uint32_t left = 1 + draw(seed, 5); left > 0; left--)
            buf_puts(text, pieces[draw(seed, COUNT_OF(pieces))]);
    }
    buf_printf(text, "%s" KEY "%s\n", draw(seed, 4) ? " " : "\t ", draw(seed, 4) ? "" : " a comment\r");
}

/* Counts the lines that ssh-keygen finds for the name: plain ones, then revoked ones. */
static void ask_ssh_keygen(const struct buf *text, const char *name, size_t counts[2])
{
    int input = memfd_create("known_hosts", MFD_CLOEXEC);
    int output = memfd_create("found", MFD_CLOEXEC);
    assert_true(write_all(input, text->data, text->len));
    pid_t pid = fork();
    if (pid == 0) {
        dup2(input, 0);
        dup2(output, 1);
        execlp("ssh-keygen", "ssh-keygen", "-q", "-F", name, "-f", "/dev/stdin", NULL);
        _exit(127);
    }
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    struct buf found = {};
    lseek(output, 0, SEEK_SET);
    assert_true(read_all(output, MIB, &found));
    for (char *rest = found.data; rest;) {
        const char *line = strsep(&rest, "\n");
        counts[0] += *line && *line != '@' && *line != '#';
        counts[1] += strncmp(line, "@revoked", strlen("@revoked")) == 0;
    }
    buf_free(&found);
    close(input);
    close(output);
}

static void test_c11_known_hosts_matches_the_lines_that_openssh_matches(void **)
{
    const char *const names[] = {"a", "b", "ab", "aab", "a.b", "[a]:2", "[a]:22", "abab.ba"};
    uint32_t seed = 11;
    for (size_t round = 0; round < 3 * COUNT_OF(names); round++) {
        const char *name = names[round % COUNT_OF(names)];
        struct buf text = {};
        for (int line = 0; line < 400; line++)
            add_random_line(&text, &seed);
        struct known_host known = {};
        size_t expected[2] = {};
        known_host_scan(&known, name, text.data, text.len);
        ask_ssh_keygen(&text, name, expected);
        assert_true(expected[0] > 0);
        assert_int_equal(known.trusted.count, expected[0]);
        assert_int_equal(known.revoked.count, expected[1]);
        known_host_free(&known);
        buf_free(&text);
    }
}

static void test_c11_a_revocation_wins_and_an_unreadable_one_is_left_to_openssh(void **)
{
    static const char plain[] = "web " KEY "\n";
    static const char revoked[] = "@revoked w* " KEY;
    static const char unreadable[] = "@revoked web ssh-future AAAA";
    struct problem problem;
    struct known_host known = {};
    known_host_scan(&known, "web", plain, strlen(plain));
    assert_true(known_host_accepts(&known, known.trusted.keys[0], &problem));
    known_host_scan(&known, "web", revoked, strlen(revoked));
    assert_false(known_host_accepts(&known, known.trusted.keys[0], &problem));
    assert_false(known.needs_openssh);
    known_host_scan(&known, "web", unreadable, strlen(unreadable));
    assert_true(known.needs_openssh);

    struct buf list = {};
    known_host_algorithms(&known, "ssh-ed25519-cert-v01@openssh.com,rsa-sha2-512,ssh-ed25519", &list);
    assert_string_equal(list.data, "ssh-ed25519,rsa-sha2-512");
    buf_free(&list);
    known_host_free(&known);
}

static void put_string(struct buf *out, const char *data, size_t length)
{
    uint32_t encoded = htobe32((uint32_t)length);
    buf_add(out, &encoded, sizeof(encoded));
    buf_add(out, data, length);
}

/* A lower-case letter stands for a key, and its capital for that key's certificate. */
static struct buf blob_of(char letter)
{
    struct buf blob = {};
    const char *type = letter >= 'a' ? "ssh-ed25519" : "ssh-ed25519-cert-v01@openssh.com";
    put_string(&blob, type, strlen(type));
    if (letter < 'a')
        put_string(&blob, "nonce", strlen("nonce"));
    put_string(&blob, &(char){(char)(letter | 0x20)}, 1);
    if (letter < 'a')
        buf_puts(&blob, "serial and signature");
    return blob;
}

static struct buf message_of(const char *head, size_t head_length, const char *letters)
{
    struct buf message = {};
    buf_add(&message, head, head_length);
    for (; *letters; letters++) {
        struct buf blob = blob_of(*letters);
        put_string(&message, blob.data, blob.len);
        put_string(&message, "", 0);
        buf_free(&blob);
    }
    return message;
}

static struct buf listing_of(const char *letters)
{
    return message_of((const char[]){12, 0, 0, 0, (char)strlen(letters)}, 5, letters);
}

static void assert_same_and_free(struct buf *actual, struct buf expected)
{
    assert_int_equal(actual->len, expected.len);
    assert_memory_equal(actual->data, expected.data, expected.len);
    buf_free(actual);
    buf_free(&expected);
}

static void test_agent_keys_are_offered_in_the_order_of_ssh(void **)
{
    struct buf publics[] = {blob_of('c'), blob_of('z')};
    struct buf certificates[] = {blob_of('B'), blob_of('Z')};
    struct identities identities = {.publics = {publics, 2}, .certificates = {certificates, 2}};
    struct buf listing = listing_of("abc");
    struct buf out = {};
    identities_choose(&identities, &listing, &out);
    assert_same_and_free(&out, listing_of("Bcab"));
    identities.only = true;
    identities_choose(&identities, &listing, &out);
    assert_same_and_free(&out, listing_of("Bc"));

    struct buf request = message_of("\15", 1, "B");
    identities_redirect(&listing, &request, &out);
    assert_same_and_free(&out, message_of("\15", 1, "b"));

    while (listing.len > 0) {
        buf_truncate(&listing, listing.len - 1);
        assert_true(identities_choose(&identities, &listing, &out) < 2);
    }
    for (size_t i = 0; i < 2; i++) {
        buf_free(&publics[i]);
        buf_free(&certificates[i]);
    }
    buf_free(&request);
    buf_free(&listing);
    buf_free(&out);
}

static void test_complaints_of_ssh_are_told_apart_and_stay_text(void **)
{
    struct buf out = {};
    assert_int_equal(openssh_explain(&out, "Host key for j has changed\r\nHost key verification failed.\r\n"),
                     OUTCOME_HOST_KEY);
    assert_non_null(strstr(out.data, "(Host key for j has changed)"));
    assert_int_equal(openssh_explain(&out, "\33[2Jno\nConnection closed by UNKNOWN port 65535\n"),
                     OUTCOME_UNREACHABLE);
    assert_null(strchr(out.data, '\33'));
    assert_non_null(strstr(out.data, "[2Jno)"));
    buf_free(&out);
}

/* As OpenSSH 9.2 and 10.5 word it. */
static void test_a_server_that_hung_up_unheard_is_told_from_a_refused_login(void **)
{
#define ORIGIN "kex.c:kex_exchange_identification():1325 (bin=/usr/bin/ssh, pid=7): "
#define GREETED "debug1: " ORIGIN "Local version string SSH-2.0-OpenSSH_10.5\r\n"
#define CLOSED "Connection closed by 192.0.2.1 port 22\r\n"
    assert_true(openssh_was_shed("kex_exchange_identification: Connection closed by remote host\r\n" CLOSED));
    assert_true(openssh_was_shed(GREETED ORIGIN "Connection closed by remote host\r\n" CLOSED));
    assert_false(openssh_was_shed(GREETED CLOSED));
    assert_false(openssh_was_shed(GREETED "no route\n" ORIGIN "Connection closed by remote host\r\n"));

    struct buf out = {};
    openssh_last_words(&out, GREETED "** WARNING: weak\r\n" ORIGIN "read: reset\r\n" CLOSED);
    assert_string_equal(out.data, "read: reset; Connection closed by 192.0.2.1 port 22");
    buf_free(&out);
}

static void test_what_only_a_newer_ssh_reads_is_left_to_it(void **)
{
    static const char broken[] = "web ssh-ed25519 AAAAbroken\nweb no key\n";
    static const char newer[] = "web ssh-future AAAA\n";
    struct known_host known = {};
    known_host_scan(&known, "web", broken, strlen(broken));
    assert_false(known.openssh_may_accept);
    known_host_scan(&known, "web", newer, strlen(newer));
    assert_true(known.openssh_may_accept);
    known_host_free(&known);

    struct settings settings;
    struct problem problem;
    assert_true(parse(LEAST "revokedhostkeys /one /two", &settings));
    assert_true(known_host_load(&known, &settings, &problem));
    assert_true(known.needs_openssh);
    known_host_free(&known);
    settings_free(&settings);

    /* The port has a key of its own, so that of the bare name does not count. */
    static const char for_port[] = "[web.example]:2222 ssh-future AAAA\nweb.example " KEY "\n";
    int file = sealed_input(for_port, strlen(for_port));
    char *text = xasprintf(LEAST "userknownhostsfile /proc/self/fd/%d", file);
    assert_true(parse(text, &settings));
    assert_true(known_host_load(&known, &settings, &problem));
    assert_true(known.openssh_may_accept);
    assert_int_equal(known.trusted.count, 0);
    known_host_free(&known);
    settings_free(&settings);
    free(text);
    close(file);

    static const char keys[] = "\14\0\0\0\1"
                               "\0\0\0\12\0\0\0\6future"
                               "\0\0\0\0";
    struct buf listing = {};
    assert_false(identities_need_openssh(&(struct identities){}, &listing));
    buf_add(&listing, keys, sizeof(keys) - 1);
    assert_true(identities_need_openssh(&(struct identities){}, &listing));
    assert_false(identities_need_openssh(&(struct identities){.only = true}, &listing));
    buf_free(&listing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_settings_are_read),
        cmocka_unit_test(test_incomplete_settings_are_refused),
        cmocka_unit_test(test_tokens_are_expanded),
        cmocka_unit_test(test_c11_known_hosts_matches_the_lines_that_openssh_matches),
        cmocka_unit_test(test_c11_a_revocation_wins_and_an_unreadable_one_is_left_to_openssh),
        cmocka_unit_test(test_agent_keys_are_offered_in_the_order_of_ssh),
        cmocka_unit_test(test_complaints_of_ssh_are_told_apart_and_stay_text),
        cmocka_unit_test(test_a_server_that_hung_up_unheard_is_told_from_a_refused_login),
        cmocka_unit_test(test_what_only_a_newer_ssh_reads_is_left_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
