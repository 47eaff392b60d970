#include "tests/unit/unit.h"

#include "verify/settings.h"

static void reads_each_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\xef\xbb\xbf# c\r\na = true # d\r\nb=false", "{\"a\":true,\"b\":false}"},
        {"a . 'b.c' = 1979-05-27 07:32:00Z", "{\"a\":{\"b.c\":\"1979-05-27 07:32:00Z\"}}"},
        {"a = \"\\u00e9\\U0001F600\\t#\\\"\"", "{\"a\":\"é😀\\t#\\\"\"}"},
        {"a = 'C:\\n'\nb = ''", "{\"a\":\"C:\\\\n\",\"b\":\"\"}"},
        {"a = \"\"\"\n[x]\\\n   y\"\"\"\"", "{\"a\":\"[x]y\\\"\"}"},
        {"a = [\n 'x', # c\n [1],\n]", "{\"a\":[\"x\",[\"1\"]]}"},
        {"[a.b]\nc = {d.e = 1, f = []}\n[a]\ng = 2",
         "{\"a\":{\"b\":{\"c\":{\"d\":{\"e\":\"1\"},\"f\":[]}},\"g\":\"2\"}}"},
        {"[[a]]\n[[a]]\n[a.b]\nc = 1", "{\"a\":[{},{\"b\":{\"c\":\"1\"}}]}"},
    };
    array_each (row, cases) {
        AUTO_JSON cJSON *tree = toml_parse((*row)[0], "f");
        assert_string_equal(json_text(tree, false), (*row)[1]);
    }
}

static void names_the_line_of_an_error(void **state)
{
    (void)state;
    struct buffer deep = {0}, dotted = {0};
    for (int i = 0; i < 100000; i++) {
        buffer_addf(&deep, "[");
        buffer_addf(&dotted, "b.");
    }
    const char *const cases[] = {
        "b",
        "b =",
        "b = 'x",
        "b = \"\\q\"",
        "b = [1",
        "b = {c}",
        "b = '''x",
        "[b",
        "[a.c]",
        "[[a]]",
        strf("b = %s", deep.at),
        strf("%sb = 1", dotted.at),
    };
    array_each (text, cases) {
        assert_null(toml_parse(strf("a = 1\n%s", *text), "f"));
        assert_string_equal(failure(), "f:2: not valid TOML");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_each_form),
                                       cmocka_unit_test(names_the_line_of_an_error)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
