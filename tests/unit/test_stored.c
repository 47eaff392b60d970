/* Missing, damaged and newer files are told apart. */
#include "policy/base/stored.h"
#include "tests/unit/unit.h"

static const struct stored_format format = {2, 100, "remove it"};

static void judges_the_version(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum stored_state state;
    } cases[] = {
        {"{\"version\": 1}", STORED_GOOD},      {"{\"version\": 2}", STORED_GOOD},
        {"{\"version\": 3}", STORED_NEWER},     {"{\"version\": 1e99}", STORED_NEWER},
        {"{\"version\": 0}", STORED_DAMAGED},   {"{\"version\": -1e99}", STORED_DAMAGED},
        {"{\"version\": 1.5}", STORED_DAMAGED}, {"{\"version\": \"1\"}", STORED_DAMAGED},
        {"{\"Version\": 1}", STORED_DAMAGED},   {"[1]", STORED_DAMAGED},
        {"{\"version\": 1", STORED_DAMAGED},    {"", STORED_DAMAGED},
    };
    array_each (one, cases) {
        AUTO_JSON cJSON *json = NULL;
        assert_int_equal(stored_parse(&json, &format, "f", one->text, strlen(one->text)),
                         one->state);
        assert_int_equal(json != NULL, one->state == STORED_GOOD);
        if (!json)
            assert_non_null(strstr(failure(), one->state == STORED_NEWER ? "newer" : "remove it"));
    }
}

static void only_an_absent_file_is_missing(void **state)
{
    (void)state;
    cJSON *json;
    assert_int_equal(stored_load(&json, &format, "/proc/self/absent"), STORED_MISSING);
    assert_int_equal(stored_load(&json, &format, "/proc/self"), STORED_UNREADABLE);
    assert_int_equal(stored_load(&json, &format, "/proc/self/status"), STORED_UNREADABLE);
    assert_int_equal(stored_load(&json, &format, "/proc/self/comm"), STORED_DAMAGED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(judges_the_version),
        cmocka_unit_test(only_an_absent_file_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
