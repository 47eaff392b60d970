/* The reader against the real git, and the allow-list. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/git/config.h"
#include "policy/git/forges.h"
#include "policy/git/risk.h"
#include "policy/tools/formats.h"
#include "tests/unit/unit.h"

/* Git 2.45 began to keep a tab or CR between words, where earlier ones read a space. */
static void level_spaces(char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '\t' || bytes[i] == '\r')
            bytes[i] = ' ';
}

/* Returns whether the text is valid. */
static bool assert_read_like_git(const char *text, size_t size)
{
    AUTO_CLOSE int file = memfd_create("config", 0);
    assert_int_equal(write_all(file, text, size), 0);
    const char *command = strf("exec git config --file /dev/fd/%d --list -z 2>/dev/null", file);
    FILE *git = popen(command, "r"); // NOLINT(cert-env33-c)
    size_t listed_size = 0;
    char *listed = read_fd(fileno(git), "git's output", 1 << 20, &listed_size);
    bool valid = pclose(git) == 0;

    struct git_config config = {0};
    struct buffer ours = {0};
    assert_int_equal(git_config_parse(&config, "test", text, size) == 0, valid);
    vec_each (entry, &config.entries) {
        buffer_addf(&ours, "%s%s%s", entry->key, entry->value ? "\n" : "",
                    entry->value ? entry->value : "");
        vec_push(&ours, '\0');
    }
    level_spaces(listed, listed_size);
    level_spaces(ours.at, ours.count);
    assert_string_equal(text_inert_bytes(buffer_text(&ours), ours.count),
                        text_inert_bytes(listed, listed_size));
    return valid;
}

static void random_texts_read_as_git_reads_them(void **state)
{
    (void)state;
    /* The @ stands for a NUL. */
    static const char *const lines[] = {"[core]",
                                        "[Remote \"O.x\"]",
                                        "[a.B]",
                                        "[a  \"\\q\\\"\"]",
                                        "[core \"pager@\"]",
                                        "[ \"s\"]",
                                        "Key",
                                        "k-1 =",
                                        "k = v",
                                        "k=\" a;b \"",
                                        "k = a\\\n b",
                                        "# c"};
    static const char *const noise[] = {" ",   "\t", "\r", "\r\n", "\n",   "\"",  "\\", "\\n",
                                        "\\b", "#",  ";",  "=",    "[",    "]",   "x",  "@",
                                        "\f",  ".",  "_",  "\xe9", "\\\n", "\"\""};
    unsigned seed = 1, valid = 0;
    const unsigned rounds = 600;
    for (unsigned round = 0; round < rounds; round++) {
        ARENA_SCOPE;
        struct buffer text = {0};
        buffer_addf(&text, "%s", round % 16 ? "" : "\xef\xbb\xbf");
        for (int line = 0; line < 4; line++) {
            buffer_addf(&text, "%s", lines[rand_r(&seed) % LENGTH(lines)]);
            while (rand_r(&seed) % 2)
                buffer_addf(&text, "%s", noise[rand_r(&seed) % LENGTH(noise)]);
            buffer_addf(&text, "%s", rand_r(&seed) % 8 ? "\n" : "");
        }
        vec_each (c, &text)
            if (*c == '@')
                *c = '\0';
        valid += assert_read_like_git(text.at, text.count);
    }
    assert_in_range(valid, rounds / 5, rounds - rounds / 5);
}

static void a_long_section_cannot_fill_the_memory(void **state)
{
    (void)state;
    struct buffer text = {0};
    struct git_config config = {0};
    buffer_addf(&text, "[a \"%0100000d\"]\n", 0);
    for (int i = 0; i < 100000; i++)
        buffer_add(&text, "k\n", 2);
    assert_int_equal(git_config_parse(&config, "test", text.at, text.count), -1);
    assert_string_equal(failure(), "test has too many settings");
}

static void settings_are_judged_by_key_and_value(void **state)
{
    (void)state;
    static const struct {
        enum git_risk risk;
        const char *key, *value;
    } cases[] = {
        {GIT_HARMLESS, "remote.origin.url", "https://user:pw@example.com:8443/a/b.git"},
        {GIT_HARMLESS, "remote.a.b.url", "git@example.com:a/b.git"},
        {GIT_HARMLESS, "remote.o.url", "ssh://git@[2001:db8::1]:22/a"},
        {GIT_HARMLESS, "remote.o.fetch", "+refs/heads/*:refs/remotes/o/*"},
        {GIT_HARMLESS, "remote.o.tagopt", "--no-tags"},
        {GIT_HARMLESS, "branch.fix/x.merge", "refs/heads/fix/x"},
        {GIT_HARMLESS, "pull.rebase", NULL},
        {GIT_HARMLESS, "push.default", "current"},
        {GIT_LAYOUT, "push.default", "matching"},
        {GIT_LAYOUT, "remote.o.url", "../other"},
        {GIT_LAYOUT, "remote.o.url", "file:///srv/a.git"},
        {GIT_LAYOUT, "core.worktree", "../../../sub"},
        {GIT_LAYOUT, "submodule.s.update", "rebase"},
        {GIT_HARMLESS, "remote.o.url", "https://me%40corp.example@example.com/a"},
        {GIT_HARMLESS, "submodule.My Lib.url", "https://example.com/a"},
        {GIT_HARMLESS, "core.longpaths", "true"},
        {GIT_LAYOUT, "filter.lfs.process", "git-lfs filter-process"},
        {GIT_UNSAFE, "filter.lfs.process", "git-lfs filter-process; id"},
        {GIT_UNSAFE, "filter.lfs.clean", NULL},
        {GIT_UNSAFE, "remote.o.url", "https://example.com%40other.example/a"},
        {GIT_UNSAFE, "remote.o.url", "https://me%1b@example.com/a"},
        {GIT_UNSAFE, "remote.o.url", "ssh://me%40-oProxyCommand@example.com/a"},
        {GIT_UNSAFE, "submodule.s.update", "!sh"},
        {GIT_UNSAFE, "submodule.../x.url", "https://example.com/a"},
        {GIT_UNSAFE, "remote.o.url", "ext::sh"},
        {GIT_UNSAFE, "remote.o.url", "helper://x"},
        {GIT_UNSAFE, "remote.o.url", "ssh://-oProxyCommand=x/a"},
        {GIT_UNSAFE, "remote.o.url", "ssh://git@-oProxyCommand/a"},
        {GIT_UNSAFE, "remote.o.url", "ssh://%2doProxyCommand/a"},
        {GIT_UNSAFE, "remote.o.url", "ssh://`id`.example.com/a"},
        {GIT_UNSAFE, "remote.o.url", "example.com:--upload-pack=x"},
        {GIT_UNSAFE, "remote.o.url", "https://example.com/%0ahost=x"},
        {GIT_UNSAFE, "remote.o.url", NULL},
        {GIT_UNSAFE, "remote.o.uploadpack", "x"},
        {GIT_UNSAFE, "remote.-o.url", "https://example.com/a"},
        {GIT_UNSAFE, "remote.o.tagopt", "--upload-pack=x"},
        {GIT_UNSAFE, "branch.m.remote", "ext::sh"},
        {GIT_UNSAFE, "branch.m.mergeoptions", "-sx"},
        {GIT_UNSAFE, "core.fsmonitor", "./x"},
        {GIT_UNSAFE, "core.hookspath", "x"},
        {GIT_UNSAFE, "include.path", "x"},
        {GIT_UNSAFE, "user.name", "a\nb"},
        {GIT_UNSAFE, "user.x.name", "a"},
        {GIT_UNSAFE, "advice.x]y", "true"},
        {GIT_UNSAFE, "nodot", "true"},
    };
    array_each (one, cases)
        assert_string_equal(strf("%s %s %d", one->key, one->value ? one->value : "", one->risk),
                            strf("%s %s %d", one->key, one->value ? one->value : "",
                                 git_setting_risk(one->key, one->value)));
}

static struct tokens logins_in(const struct forge *forge, const char *yaml)
{
    AUTO_JSON cJSON *file = yaml_parse(yaml, "f");
    assert_non_null(file);
    return forge_logins(forge, file);
}

static void client_files_give_each_host_its_active_token(void **state)
{
    (void)state;
    struct tokens gh = logins_in(&forge_github, "github.com:\n"
                                                "    users:\n"
                                                "        other:\n"
                                                "            oauth_token: inactive\n"
                                                "    oauth_token: active\n"
                                                "keyring.example:8443:\r\n"
                                                "    user: me\r\n");
    assert_int_equal(gh.count, 2);
    assert_string_equal(tokens_find(&gh, "github.com")->secret, "active");
    assert_null(tokens_find(&gh, "keyring.example:8443")->secret);

    struct tokens glab = logins_in(&forge_gitlab, "hosts:\n"
                                                  "  gitlab.com:\n"
                                                  "    # token: comment\n"
                                                  "    token: !!null glpat-a\n"
                                                  "  \"git.example\":\n"
                                                  "    token: 'b' # why\n"
                                                  "other:\n"
                                                  "  not.a.host:\n"
                                                  "    token: c\n");
    assert_int_equal(glab.count, 2);
    assert_string_equal(tokens_find(&glab, "gitlab.com")->secret, "glpat-a");
    assert_string_equal(tokens_find(&glab, "git.example")->secret, "b");
}

static void conditions_match_as_in_git(void **state)
{
    (void)state;
    const char *const *patterns = LIST("/w/**", "/w/*", "/w/*/.git", "/w/**/api/**", "**/api/.git",
                                       "/**/a/**/api/**", "/w/a**", "**");
    const char *const *texts =
        LIST("/w", "/w/api/.git", "/w/old-api/.git", "/w/a/api/.git", "/w/a");
    AUTO_CLOSE int file = memfd_create("config", 0);
    assert_int_equal(write_all(file, "[a]\nb\n", 6), 0);
    for (const char *const *pattern = patterns; *pattern; pattern++) {
        for (const char *const *text = texts; *text; text++) {
            const char *command =
                strf("exec git -C / -c remote.r.url=%s -c "
                     "'includeIf.hasconfig:remote.*.url:%s.path=/dev/fd/%d' config a.b >/dev/null",
                     *text, *pattern, file);
            bool by_git = system(command) == 0; // NOLINT(cert-env33-c)
            if (git_pattern_matches(*pattern, *text, 0) != by_git)
                fail_msg("%s against %s: git says %d", *pattern, *text, by_git);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_texts_read_as_git_reads_them),
        cmocka_unit_test(a_long_section_cannot_fill_the_memory),
        cmocka_unit_test(conditions_match_as_in_git),
        cmocka_unit_test(settings_are_judged_by_key_and_value),
        cmocka_unit_test(client_files_give_each_host_its_active_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
