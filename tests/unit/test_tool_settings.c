#include "tests/unit/unit.h"

#include "policy/tools/filter.h"

static void takes_credentials_out_of_urls(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"https://me:pw@a.example/x", "https://a.example/x"},
        {"\"https://TOKEN@a.example\"", "\"https://a.example\""},
        {"https://me@corp:p@w@a.example/@scope", "https://a.example/@scope"},
        {"https://me:p/w,#?@a.example/x", "https://a.example/x"},
        {"https://me@corp:p/w@a.example/x", "https://a.example/x"},
        {"https://a.example:8443/@scope/", "https://a.example:8443/@scope/"},
        {"http://[::1]:80/@scope", "http://[::1]:80/@scope"},
        {"https://a.example,https://u:p@b.example|u:p@c.example,direct",
         "https://a.example,https://b.example|c.example,direct"},
        {"name=sparse+https://u:p@a.example/?token=x https://b.example/#y",
         "name=sparse+https://a.example/ https://b.example/"},
        {"ssh://git@a.example/x", "ssh://git@a.example/x"},
        {"ssh://git:pw@a.example/x", "ssh://a.example/x"},
        {"https://a.example/t/TOKEN/main", "https://a.example/main"},
        {"https://dl.cloudsmith.io/TOKEN/o/r", "https://dl.cloudsmith.io/basic/o/r"},
        {"https://dl.cloudsmith.io/public/o/r", "https://dl.cloudsmith.io/public/o/r"},
        {"Dev <dev@example.com>", "Dev <dev@example.com>"},
        {"@corp/*@npm:1", "@corp/*@npm:1"},
    };
    array_each (row, cases)
        assert_string_equal(without_credentials((*row)[0]), (*row)[1]);
}

static const struct tool *tool_named(const char *name)
{
    const struct tool *tool = tools;
    while (!str_eq(tool->name, name))
        tool++;
    return tool;
}

static void carries_only_the_listed_keys(void **state)
{
    (void)state;
    static const struct {
        const char *tool;
        const struct format *format;
        const char *text, *carried;
    } cases[] = {
        {"npm", &format_pairs,
         UTF8_BOM " ignore-scripts\r\n\"@a:registry\" = https://a/ ; S\r//a/:_password=S\n"
                  "ca[]=\"x\"\n[other]\nregistry=b\n",
         "ignore-scripts=true\n\"@a:registry\"=https://a/\nca[]=\"x\"\n"},
        {"pip", &format_ini,
         "[global]\n  proxy = a\n    index-url = S\n  Find_Links: a\n# S\n\n    b\n[list]\nx=1",
         "[global]\nFind_Links=a\n    b\n"},
        {"Yarn", &format_yarnrc, "--install.ignore-scripts true\n_auth S\n",
         "--install.ignore-scripts true\n"},
        {"Yarn", &format_yaml,
         "---\nnpmScopes: {a: {npmAuthToken: S,\n  npmRegistryServer: \"https://a\"}\n}\n"
         "npmAuthIdent: |\n  enableScripts: S\nenableScripts: false # S\n",
         "\"npmScopes\": {\"a\": {\"npmRegistryServer\": \"https://a\"}}\n"
         "\"enableScripts\": false\n"},
        {"conda", &format_yaml,
         "channels: &own\n- 'it''s # so'\n-   https://a/b\nchannel_settings:\n  - channel: a\n"
         "    password: S\nssl_verify:\n  no\noffline:\n",
         "\"channels\": [\"it's # so\", https://a/b]\n\"ssl_verify\": no\n"},
        {"conda", &format_yaml,
         "%YAML 1.1\n---\nchannel_alias: >-\n  https://u:S@a/\nchannels:\n- !!str 1\n- b\n\n  c\n",
         "\"channel_alias\": \"https://a/\"\n\"channels\": [\"1\", \"b\\nc\"]\n"},
        {"conda", &format_yaml, "---\n# nothing\n", ""},
        {"cargo", &format_toml,
         "build.jobs = 2\n[registries]\na = {index = 'x', token = 'S'}\n[env]\nindex = 'S'",
         "\"build\" = {\"jobs\" = 2}\n\"registries\" = {\"a\" = {\"index\" = \"x\"}}\n"},
        {"Maven", &format_xml,
         "<settings a='b'><proxies><password>S</password></proxies><offline/><mirrors>"
         "<mirror><url> <![CDATA[https://u:S@a/]]> </url ></mirror></mirrors></settings>",
         "<settings>\n<offline></offline>\n<mirrors>\n<mirror>\n"
         "<url><![CDATA[https://a/]]></url>\n</mirror>\n</mirrors>\n</settings>\n"},
    };
    array_each (row, cases) {
        struct filtered result;
        assert_int_equal(settings_filter(tool_named(row->tool), row->format, "f", row->text,
                                         (struct strings){0}, &result),
                         0);
        assert_string_equal(result.text, row->carried);
        assert_int_equal(result.unreadable.count, 0);
    }
}

static void refuses_what_nests_too_deeply(void **state)
{
    (void)state;
    struct buffer yaml = {0}, xml = {0};
    buffer_addf(&yaml, "channels:\n");
    for (int i = 0; i < 10000; i++) {
        buffer_addf(&yaml, "- ");
        buffer_addf(&xml, "<a>");
    }
    struct filtered result;
    assert_int_equal(settings_filter(tool_named("conda"), &format_yaml, "f", yaml.at,
                                     (struct strings){0}, &result),
                     -1);
    assert_int_equal(settings_filter(tool_named("Maven"), &format_xml, "f", xml.at,
                                     (struct strings){0}, &result),
                     -1);
    assert_string_equal(failure(), "f: not valid XML");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(takes_credentials_out_of_urls),
                                       cmocka_unit_test(carries_only_the_listed_keys),
                                       cmocka_unit_test(refuses_what_nests_too_deeply)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
