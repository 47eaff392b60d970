#include "tests/unit/unit.h"

#include "policy/agent_quirks.h"
#include "policy/base/text.h"

#define HOOKS(name) agent_hooks(agent_find(name))

#define ENV "\"env\": {\"DISABLE_AUTOUPDATER\": \"1\"}"
#define OFF "\"autoUpdates\": false"

static const char *add(const char *text)
{
    return HOOKS("claude")->stop_updater(text, strlen(text));
}

static void only_our_two_values_change(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"{}", "{" ENV ", " OFF "}"},
        {"\xef\xbb\xbf{\n  \"a\": 1e400\n}\n",
         "\xef\xbb\xbf{\n  \"a\": 1e400,\n  " ENV ",\n  " OFF "\n}\n"},
        {"{\"a\":\"\\ud800\\u0000\",\"a\":9007199254740993}",
         "{\"a\":\"\\ud800\\u0000\",\"a\":9007199254740993, " ENV ", " OFF "}"},
        {"{\"env\":{},\"\\u0065nv\":{\"A\":\"}\"},\"autoUpdates\":true}",
         "{\"env\":{},\"\\u0065nv\":{\"A\":\"}\", \"DISABLE_AUTOUPDATER\": \"1\"},"
         "\"autoUpdates\":false}"},
        {"{\"env\\u0000\":1,\"x\":{\"env\":2}}",
         "{\"env\\u0000\":1,\"x\":{\"env\":2}, " ENV ", " OFF "}"},
        {"{\"env\":{\"DISABLE_AUTOUPDATER\" : 0}}",
         "{\"env\":{\"DISABLE_AUTOUPDATER\" : \"1\"}, " OFF "}"},
    };
    array_each (row, rows) {
        assert_string_equal(add((*row)[0]), (*row)[1]);
        assert_string_equal(add((*row)[1]), (*row)[1]);
        assert_string_equal(HOOKS("claude")->restore_updater((*row)[1], (*row)[0]), (*row)[0]);
    }
}

static void what_the_agent_would_not_parse_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "[]",           "{\"a\":01}",        "{\"a\":1.}",      "{\"a\":\"\t\"}", "{\"a\":1,}",
        "{} x",         "{\"a\":\"\xff\"}",  "{\"a\":\"\\x\"}", "{\"env\":[]}",   "// c\n{}",
        "{\"a\":True}", "{\"a\":\"\\u12\"}", "{\"a\"",
    };
    array_each (text, texts)
        assert_null(add(*text));
    assert_null(HOOKS("claude")->stop_updater("{}\0", 3));
    assert_null(HOOKS("claude")->stop_updater("\xff\xfe{\0}\0", 6));
    assert_non_null(strstr(failure(), "UTF-16"));
}

static void later_edits_outlive_removal(void **state)
{
    (void)state;
    assert_null(HOOKS("claude")->restore_updater(HOOKS("claude")->stop_updater(NULL, 0), NULL));
    assert_string_equal(HOOKS("claude")->restore_updater("{" ENV ", " OFF ", \"b\": 2}", NULL),
                        "{ \"b\": 2}");
    assert_string_equal(
        HOOKS("claude")->restore_updater(
            "{\"env\": {\"DISABLE_AUTOUPDATER\": \"1\", \"B\": 2}, \"autoUpdates\": 7}", "{}"),
        "{\"env\": { \"B\": 2}, \"autoUpdates\": 7}");
    assert_string_equal(
        HOOKS("claude")->restore_updater("{\"b\":2, " ENV ", " OFF "}", "{" OFF "}"),
        "{\"b\":2, " OFF "}");

    const char *ours = HOOKS("codex")->stop_updater(NULL, 0);
    assert_null(HOOKS("codex")->restore_updater(ours, NULL));
    assert_string_equal(HOOKS("codex")->restore_updater(strf("%sa = 1\n", ours), NULL), "a = 1\n");
}

static void another_administrators_toml_is_never_rewritten(void **state)
{
    (void)state;
    const char *off = "a = 1\r\ncheck_for_update_on_startup=false # ours\r\n";
    assert_string_equal(HOOKS("codex")->stop_updater(off, strlen(off)), off);
    static const char *const texts[] = {
        "a = 1\n",
        "check_for_update_on_startup = true\n",
        "# check_for_update_on_startup = false\n",
        "[table]\ncheck_for_update_on_startup = false\n",
    };
    array_each (text, texts)
        assert_null(HOOKS("codex")->stop_updater(*text, strlen(*text)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_our_two_values_change),
        cmocka_unit_test(what_the_agent_would_not_parse_is_refused),
        cmocka_unit_test(later_edits_outlive_removal),
        cmocka_unit_test(another_administrators_toml_is_never_rewritten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
