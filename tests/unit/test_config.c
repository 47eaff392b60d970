#include "tests/unit/unit.h"

#include "policy/config.h"

static const struct config_scope scope = {.home = "/home/u", .agent = "codex", .cwd = "/w/app/src"};

static int add(struct config *config, const char *text, bool administrator)
{
    return config_read_text(config, &scope, "f", text, strlen(text), administrator);
}

static const char *listing(const struct config *config)
{
    struct buffer all = {0};
    for (enum key key = 0; key < KEY_COUNT; key++)
        vec_each (setting, &config->of[key])
            buffer_addf(&all, "%s=%s;", config_key_name(key), setting->value);
    return buffer_text(&all);
}

static void every_spelling_reads_as_the_clean_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\xef\xbb\xbfGPU\r\n", "gpu=1;"},
        {"\tEgress_Jail\t=\tOFF  # why\rgpu=Yes", "gpu=1;egress-jail=0;"},
        {"gpu\xc2\xa0=\xc2\xa0\xe2\x80\x9ctrue\xe2\x80\x9d", "gpu=1;"},
        {"allow-read = \"~/my #1, files/\"", "allow-read=/home/u/my #1, files;"},
        {"allow-read = /a b,c#d # it's mine", "allow-read=/a b,c#d;"},
        {"pass-env = A,B  'C', D_*", "pass-env=A;pass-env=B;pass-env=C;pass-env=D_*;"},
        {"local-port = 080 443", "local-port=80;local-port=443;"},
        {"limit-memory = 2 GiB\nlimit-tmp=512m", "limit-memory=2147483648;limit-tmp=536870912;"},
        {"hide = [Ss]ecret*\nhide = 'my docs/*.pem'", "hide=[Ss]ecret*;hide=my docs/*.pem;"},
        {"hide = **/.env\nprotect = ~/a/**", "hide=**/.env;protect=/home/u/a/**;"},
        {"hide = .env\negress = None", "hide=.env;egress=none;"},
        /* As DiamondLightSource/claude-sandbox reads them. */
        {"local-model-port\nno-forge\nallow-write =\nworkspace-root =",
         "no-forge=1;local-model-port=1920;"},
        {"[Agent Codex]\ngpu\n[agent pi]\nide", "gpu=1;"},
        {"[workspace /w/app]\ngpu\n[ workspace \"/w/ap\" ]\nide", "gpu=1;"},
    };
    array_each (pair, cases) {
        struct config config = {0};
        assert_int_equal(add(&config, (*pair)[0], false), 0);
        assert_string_equal(listing(&config), (*pair)[1]);
    }
}

static void utf16_reads_too(void **state)
{
    (void)state;
    static const char little[] = "\xff\xfeg\0p\0u\0\r\0\n\0", big[] = "\0g\0p\0u";
    struct config config = {0};
    assert_int_equal(config_read_text(&config, &scope, "f", little, sizeof little - 1, false), 0);
    assert_int_equal(config_read_text(&config, &scope, "f", big, sizeof big - 1, false), 0);
    assert_string_equal(listing(&config), "gpu=1;gpu=1;");
}

static void errors_name_the_line_and_the_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n\nalow-write = /a",
         "f:3: unknown key 'alow-write'; the nearest valid key is 'allow-write'"},
        {"gpu = maybe", "f:1: gpu: 'maybe' is not on or off"},
        {"gpu =", "is not on or off"},
        {"egress: none", "expected '=' after egress"},
        {"allow-read", "needs a value"},
        {"allow-read = src", "absolute path"},
        {"hide = $HOME/x", "only ~/ is expanded"},
        {"hide = .env, .npmrc", "a line of its own"},
        {"hide = .env .npmrc", "or put this one in quotes"},
        {"allow-read = /a /b", "a line of its own"},
        {"allow-read = /a:/b", "a line of its own"},
        {"hide = *.pem *.key", "a line of its own"},
        {"hide = *.pem,secrets", "a line of its own"},
        {"hide = keys, secrets", "a line of its own"},
        {"hide = .env,", "a line of its own"},
        {"hide = .env;", "a line of its own"},
        {"hide = [\".env\"]", "a line of its own"},
        {"hide = `.env`", "backticks"},
        {"; why", "f:1: a comment starts with #"},
        {"[workspace ~/src/*]", "no wildcard"},
        {"allow-device = /dev/../etc", "below /dev"},
        {"pass-env = A=1", "without a value"},
        {"local-port = 65536", "from 1 to 65535"},
        {"limit-memory = 512", "at least 1M"},
        {"limit-memory = 1.5G", "whole numbers"},
        {"limit-tmp = 99999999999T", "a size"},
        {"hide = **.pem", "** stands alone"},
        {"allow-read = /a/**", "only hide and protect"},
        {"lock = gpu", "only in a file under /etc"},
        {"[agent cursor]", "the agents are claude, codex, pi"},
        {"[workspace app]", "absolute path"},
        {"[network]", "a section is"},
        {"[agent pi]\ngpu = 2", "f:2: gpu"},
        {"gpu\n\x1b[0m", "f:2: control character 0x1b"},
    };
    array_each (pair, cases) {
        struct config config = {0};
        assert_int_equal(add(&config, (*pair)[0], false), -1);
        if (!strstr(failure(), (*pair)[1]))
            assert_string_equal(failure(), (*pair)[1]);
    }
}

static void a_lock_freezes_a_key_and_what_overrides_it(void **state)
{
    (void)state;
    struct config config = {0};
    assert_int_equal(
        add(&config, "lock = egress, allow_read\negress = none\nallow-read = /a", true), 0);
    assert_int_equal(add(&config, "egress = none\negress-jail = on", true), 0);
    assert_int_equal(config.notices.count, 0);
    assert_int_equal(add(&config, "egress = public\negress-jail = 0\nallow-read = /b\ngpu", false),
                     0);
    assert_int_equal(config.notices.count, 3);
    assert_true(config_on(&config, KEY_EGRESS_JAIL) && config_on(&config, KEY_GPU));
    assert_string_equal(config_value(&config, KEY_EGRESS), "none");
    assert_string_equal(config_value(&config, KEY_ALLOW_READ), "/a");
    assert_int_equal(config_add(&config, KEY_EGRESS, "public", "--option"), -1);
    assert_string_equal(failure(), "--option: egress is locked at f:1");
}

static void an_offered_line_reads_back_as_its_value(void **state)
{
    (void)state;
    static const char *const paths[] = {"/a",    "/a #b",      "/a .b", "/a,",
                                        "/it's", "/a \"b\" c", "/a:/b", "/a "};
    array_each (path, paths) {
        struct config config = {0};
        assert_int_equal(add(&config, config_line(KEY_ALLOW_READ, *path), false), 0);
        assert_string_equal(config_value(&config, KEY_ALLOW_READ), *path);
    }
    assert_string_equal(config_line(KEY_ALLOW_READ, "/a"), "allow-read = /a");
    assert_null(config_line(KEY_ALLOW_READ, "/a\ngpu"));
    assert_null(config_line(KEY_ALLOW_READ, "/it\xe2\x80\x99s"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_reads_as_the_clean_form),
        cmocka_unit_test(utf16_reads_too),
        cmocka_unit_test(an_offered_line_reads_back_as_its_value),
        cmocka_unit_test(errors_name_the_line_and_the_cause),
        cmocka_unit_test(a_lock_freezes_a_key_and_what_overrides_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
