#include "tests/unit/unit.h"

#include "policy/base/digest.h"
#include "policy/base/json.h"
#include "policy/base/path.h"

static void paths_are_cleaned(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/", "/"},      {"//a///b/", "/a/b"}, {"/a/./b/../c", "/a/c"},
        {"/../..", "/"}, {"/a/..", "/"},       {"/a/.../..b", "/a/.../..b"},
    };
    array_each (pair, cases)
        assert_string_equal(path_clean((*pair)[0]), (*pair)[1]);
    assert_string_equal(path_within("/a/b/c", "/a"), "b/c");
    assert_string_equal(path_within("/a", "/"), "a");
    assert_null(path_within("/ab", "/a"));
    assert_true(path_compare("/a/z", "/a b") < 0 && path_compare("/a", "/a/b") < 0);
}

static void numbers_do_not_wrap(void **state)
{
    (void)state;
    uint64_t number;
    assert_true(str_number("18446744073709551615", UINT64_MAX, &number) && number == UINT64_MAX);
    assert_false(str_number("18446744073709551616", UINT64_MAX, &number));
    assert_false(str_number("65536", 65535, &number) || str_number("-1", 9, &number) ||
                 str_number("", 9, &number) || str_number("7", 5, &number));
}

static void text_is_made_inert(void **state)
{
    (void)state;
    assert_string_equal(text_inert("caf\xc3\xa9\x1b[2J\n\xc2\x9b\xff"),
                        "caf\xc3\xa9\\x1b[2J\\n\\u009b\\xff");
    assert_string_equal(text_inert("\xc0\x9b\xed\xa0\x80"), "\\xc0\\x9b\\xed\\xa0\\x80");
    assert_string_equal(text_shell_word("it's $x"), "'it'\\''s $x'");
    assert_string_equal(text_shell_word("a\n'"), "$'a\\x0a\\x27'");
    assert_string_equal(text_shell_word(""), "''");
}

static void any_bytes_give_inert_text_and_valid_json(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        ARENA_SCOPE;
        char bytes[9] = {0};
        for (int i = 0; i < 8; i++)
            bytes[i] = (char)(1 + rand_r(&seed) % 255);
        const char *inert = text_inert(bytes);
        assert_string_equal(text_inert(inert), inert);
        AUTO_JSON cJSON *json = cJSON_CreateString(bytes);
        const char *text = json_text(json, false);
        AUTO_JSON cJSON *again = json_parse(text, strlen(text), "text");
        assert_non_null(again);
        for (size_t i = 0, length; text[i]; i += length) {
            uint32_t code = 0;
            length = utf8_decode(text + i, strlen(text + i), &code);
            assert_true(length && code >= 0x20 && (code < 0x7f || code > 0x9f));
        }
    }
}

static void json_spells_out_invisible_tags(void **state)
{
    (void)state;
    AUTO_JSON cJSON *json = cJSON_CreateString("\U000e0041\U0001f600");
    const char *text = json_text(json, false);
    assert_string_equal(text, "\"\\udb40\\udc41\U0001f600\"");
    AUTO_JSON cJSON *again = json_parse(text, strlen(text), "text");
    assert_string_equal(cJSON_GetStringValue(again), json->valuestring);
}

static void json_errors_give_the_line(void **state)
{
    (void)state;
    assert_null(json_parse("{\n\"a\": 1\n} x", 12, "f"));
    assert_string_equal(failure(), "f:3: not valid JSON");
    assert_null(json_parse("{}\0{", 4, "f"));
}

static void the_digest_is_sha256(void **state)
{
    (void)state;
    assert_string_equal(digest_bytes("abc", 3),
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_cleaned),
        cmocka_unit_test(numbers_do_not_wrap),
        cmocka_unit_test(text_is_made_inert),
        cmocka_unit_test(any_bytes_give_inert_text_and_valid_json),
        cmocka_unit_test(json_spells_out_invisible_tags),
        cmocka_unit_test(json_errors_give_the_line),
        cmocka_unit_test(the_digest_is_sha256),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
