#include "tests/unit/unit.h"
#include "verify/transfer.h"

static struct buffer one_finding(void)
{
    struct report report = {0};
    vec_push(&report.of[GROUP_DOCTOR],
             {"docker", "Docker", STATUS_FAILED, "two\nlines", .command = "docker ps",
              .exit_code = -1, .fix = strings_from(LIST("a = 1", "b =\n2")), .entry = 4});
    return report_to_fields(&report);
}

static void a_finding_reads_back(void **state)
{
    (void)state;
    struct report report = {0};
    struct buffer bytes = one_finding();
    assert_int_equal(report_from_fields(&report, &bytes), 0);
    assert_int_equal(report.of[GROUP_DOCTOR].count, 1);
    const struct finding *found = report.of[GROUP_DOCTOR].at;
    assert_string_equal(found->evidence, "two\nlines");
    assert_string_equal(found->command, "docker ps");
    assert_string_equal(strings_join(&found->fix, "|"), "a = 1|b =\n2");
    assert_true(found->status == STATUS_FAILED && found->exit_code == -1 && found->entry == 4);
    assert_null(found->origin);
}

static void a_cut_or_forged_report_is_refused(void **state)
{
    (void)state;
    struct report report = {0};
    for (size_t size = 0; size < one_finding().count; size++) {
        struct buffer cut = {0};
        buffer_add(&cut, one_finding().at, size);
        assert_int_equal(report_from_fields(&report, &cut), -1);
    }
    struct buffer forged = one_finding();
    forged.at[0] = '0' + GROUP_COUNT;
    assert_int_equal(report_from_fields(&report, &forged), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_finding_reads_back),
                                       cmocka_unit_test(a_cut_or_forged_report_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
