/* The lab has neither sudo-rs nor uutils, so these hold what sudo-rs 0.2.15 and uutils 0.12 were seen to do.
 */
#include "core/gate/askpass.h"
#include "core/gate/escalation.h"

#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>

#undef fail
#include <cmocka.h>

#define CAUGHT_BY_SUDO_RS 0x440

static const struct plan plan = {.via = VIA_SUDO, .argv.items = (char *[]){(char *)"/bin/x", NULL}};

static enum finding judged(uint64_t child_faults, const char *errors)
{
    struct child_end end = {
        .status.exit_code = 1,
        .last = {.known = true, .name = "sudo", .caught = CAUGHT_BY_SUDO_RS, .child_faults = child_faults},
    };
    return escalation_judge(&plan, &end, errors);
}

static void assert_unwrapped(const char *asked, const char *expected)
{
    char question[NAME_SIZE];
    snprintf(question, sizeof(question), "%s", asked);
    askpass_unwrap(question);
    assert_string_equal(question, expected);
}

static void test_c5_only_the_password_question_of_sudo_rs_counts_as_sudos_own(void **)
{
    assert_unwrapped("[sudo: [sudo] password for ops:] Password: ", SUDO_PROMPT_START "ops:");
    assert_unwrapped("[sudo: [sudo] password for ops:] STRESS Password: ", "STRESS Password: ");
    assert_unwrapped("[sudo: [sudo] password for ops:", "[sudo: [sudo] password for ops:");
    assert_unwrapped("[sudo] password for ops:", "[sudo] password for ops:");
    assert_unwrapped("[otp:] Password: ", "[otp:] Password: ");
}

static void test_c13_a_refusal_of_sudo_rs_is_not_started(void **)
{
    assert_int_equal(judged(0, "sudo: I'm sorry ops. I'm afraid I can't do that\n"), FINDING_REFUSED);
    assert_int_equal(judged(99, "sudo: you are not allowed to set the following environment variables: A\n"),
                     FINDING_REFUSED);
    assert_int_equal(judged(292, "sudo: maximum 3 incorrect authentication attempts\n"),
                     FINDING_REFUSED_UNLESS_ALLOWED);
    assert_true(
        escalation_exec_failed(&plan, 1, "sudo: cannot execute '/bin/x': No such file or directory\n"));
    assert_false(
        escalation_exec_failed(&plan, 1, "sudo: cannot execute '/bin/y': No such file or directory\n"));
}

static void test_c13_under_sudo_rs_a_command_that_speaks_of_sudo_still_ran(void **)
{
    assert_int_equal(judged(179, "ops is not in the sudoers file.\n"), FINDING_RAN);
    assert_int_equal(judged(179, "sudo: a password is required\n"), FINDING_RAN);
    assert_int_equal(judged(179, "sudo: user 'nobody-here' not found\n"), FINDING_RAN);
}

static void test_c13_either_env_tells_of_a_folder_that_it_cannot_enter(void **)
{
    const struct plan wrapped = {.via = VIA_SUDO, .env_enters_cwd = true};
    assert_true(
        escalation_exec_failed(&wrapped, 125, "env: cannot change directory to '/a': Not a directory\n"));
    assert_true(escalation_exec_failed(&wrapped, 125, "/usr/bin/env: cannot change directory to '/a': No\n"));
    assert_false(escalation_exec_failed(&wrapped, 125, "myenv: cannot change directory to '/a': No\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_c5_only_the_password_question_of_sudo_rs_counts_as_sudos_own),
        cmocka_unit_test(test_c13_a_refusal_of_sudo_rs_is_not_started),
        cmocka_unit_test(test_c13_under_sudo_rs_a_command_that_speaks_of_sudo_still_ran),
        cmocka_unit_test(test_c13_either_env_tells_of_a_folder_that_it_cannot_enter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
