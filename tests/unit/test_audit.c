#include <sys/mman.h>
#include <unistd.h>

#include "policy/audit/secrets.h"
#include "policy/base/file.h"
#include "tests/unit/unit.h"
#include "verify/audit/lines.h"
#include "verify/audit/report.h"

static void finds_a_line_however_it_is_cut(void **state)
{
    (void)state;
    static const struct {
        const char *stream, *found;
    } cases[] = {
        {"an error: one\n error: two\nerror\n: three", NULL},
        {"ok\nerror: one\nerror: two\n", "error: one"},
        {"50%\rwarn\r\n", "warn"},
        {"\033[1;31merror:\033[0m last", "error: last"},
        {"\033(B\033[merror: after tput", "error: after tput"},
        {"\033]0;title\a\033]8;;file:///x\033\\warn\033]8;;\033\\", "warn"},
        {"\033]0;never ended\nwarn", "warn"},
    };
    struct strings prefixes = strings_from(LIST("error:", "warn"));
    array_each (test, cases)
        for (size_t size = strlen(test->stream), cut = 0; cut <= size; cut++) {
            struct line_finder finder = {.prefixes = &prefixes};
            lines_feed(&finder, test->stream, cut);
            lines_feed(&finder, test->stream + cut, size - cut);
            assert_true(str_eq(lines_finish(&finder), test->found));
        }
}

static void finds_a_string_across_chunks(void **state)
{
    (void)state;
    struct secrets secrets = {0};
    vec_push(&secrets, (struct secret){"present", "needle"});
    vec_push(&secrets, (struct secret){"absent", "needles"});
    for (size_t size = 1 << 19, at = size / 2 - 8; at < size / 2 + 2; at++) {
        AUTO_CLOSE int fd = memfd_create("haystack", 0);
        struct strings labels = {0};
        assert_int_equal(write_all(fd, arena_alloc(size), size), 0);
        assert_int_equal(pwrite(fd, "needle", 6, (off_t)at), 6);
        assert_int_equal(secrets_in_file(&secrets, fd, "haystack", &labels), 0);
        assert_string_equal(strings_join(&labels, " "), "present");
    }
}

static void guesses_secrets(void **state)
{
    (void)state;
    assert_true(looks_secret("db_password", "x"));
    assert_true(looks_secret("DATABASE_URL", "postgres://me:pw@db/x"));
    assert_true(looks_secret("X", "sk-ant-abc"));
    assert_true(looks_secret("X", "v1.3f9a8b7c6d5e4f3a2b1c0d9e"));
    assert_false(looks_secret("PKG_CONFIG_PATH", "/nix/store/3f9a8b7c6d5e4f3a2b1c0d9e-x/lib"));
    assert_false(looks_secret("ANTHROPIC_BASE_URL", "http://localhost:8080"));
}

static void gives_the_spread(void **state)
{
    (void)state;
    AUTO_JSON cJSON *runs =
        cJSON_Parse("[{\"seconds\":7},{\"seconds\":1},{\"seconds\":1},{\"seconds\":3},{\"seconds\":"
                    "3}]");
    AUTO_JSON cJSON *times = audit_times(runs);
    assert_non_null(str_after(json_text(times, false),
                              "{\"runs\":5,\"min\":1,\"median\":3,\"mean\":"
                              "3,\"max\":7,\"stddev\":2.449"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_a_line_however_it_is_cut),
        cmocka_unit_test(finds_a_string_across_chunks),
        cmocka_unit_test(guesses_secrets),
        cmocka_unit_test(gives_the_spread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
