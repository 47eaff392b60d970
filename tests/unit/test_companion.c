#include "policy/companion.h"
#include "tests/unit/unit.h"

#define DIGEST "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

/* As the first release stored it. Every later one must read it. */
static const char version_1[] =
    "{\"version\": 1, \"keyword\": \"deploy\", \"workspace\": \"/srv/site\", "
    "\"command\": [\"/usr/bin/sh\", \"deploy.sh\", \"a b\"], \"pins\": ["
    "{\"word\": 0, \"sha256\": \"" DIGEST "\"}, {\"word\": 1, \"sha256\": \"" DIGEST "\"}], "
    "\"timeout\": 600, \"max_output\": 1048576, \"confirm\": true}";

static void reads_version_1(void **state)
{
    (void)state;
    struct companion read;
    assert_int_equal(companion_parse(&read, version_1, strlen(version_1), "sample"), 0);
    assert_string_equal(companion_command_line(&read), "/usr/bin/sh deploy.sh 'a b'");
    assert_string_equal(companion_file(read.workspace, read.keyword),
                        COMPANION_STORE "/3cd3201de5fe686c63bbbefbf8bea1c4/deploy.json");
    assert_true(read.confirm && read.seconds == 600 && read.output_bytes == 1048576);
    assert_true(read.pins.count == 2 && read.pins.at[1].word == 1);
    assert_string_equal(read.pins.at[1].sha256, DIGEST);
}

static void refuses_damage(void **state)
{
    (void)state;
    static const struct {
        const char *old, *new, *message;
    } edits[] = {
        {"\"version\": 1", "\"version\": 2", "newer"},
        {"\"version\": 1, ", "", "\"version\""},
        {"\"deploy\"", "\"../x\"", "\"keyword\""},
        {"\"/usr/bin/sh\"", "\"sh\"", "\"command\""},
        {"\"a b\"", "7", "\"command\""},
        {"\"word\": 1", "\"word\": 3", "\"pins\""},
        {"\"word\": 0", "\"word\": 2", "\"pins\""},
        {"600", "-1", "\"timeout\""},
        {"true", "\"yes\"", "\"confirm\""},
        {"true}", "true", "not valid JSON"},
    };
    array_each (edit, edits) {
        const char *at = strstr(version_1, edit->old);
        const char *text =
            strf("%.*s%s%s", (int)(at - version_1), version_1, edit->new, at + strlen(edit->old));
        assert_int_equal(companion_parse(&(struct companion){0}, text, strlen(text), "sample"), -1);
        assert_non_null(strstr(failure(), edit->message));
    }
}

static void tells_runners_from_commands(void **state)
{
    (void)state;
    static const struct {
        const char *command;
        int script; /* -1 if refused */
    } cases[] = {
        {"bash", -1},
        {"bash -e", -1},
        {"bash -ec x", -1},
        {"sh -s x", -1},
        {"sh - x", -1},
        {"python3.11 -m x", -1},
        {"node -e x", -1},
        {"perl -we x", -1},
        {"env A=1 ./x", -1},
        {"/usr/bin/make", -1},
        {"npm --silent run x", -1},
        {"npm run x --ignore-scripts", -1},
        {"npm publish", -1},
        {"npm --prefix view x y", -1},
        {"npm x view", -1},
        {"make view", -1},
        {"npm view x version", 0},
        {"npm dist-tag add a@1 test", 0},
        {"yarn deploy", -1},
        {"npm publish --ignore-scripts", 0},
        {"docker build .", 0},
        {"shred -u x", 0},
        {"makepkg", 0},
        {"sh deploy.sh -c", 1},
        {"bash -eu -x deploy.sh", 3},
        {"python3 -u x.py", 2},
    };
    array_each (test, cases) {
        struct strings words = str_split(test->command, " ");
        size_t script;
        int found = companion_check_command(&words, words.at[0], &script) < 0 ? -1 : (int)script;
        assert_string_equal(strf("%s: %d", test->command, found),
                            strf("%s: %d", test->command, test->script));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_version_1),
        cmocka_unit_test(refuses_damage),
        cmocka_unit_test(tells_runners_from_commands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
