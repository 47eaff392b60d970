#include "policy/browser.h"
#include "sandbox/relay/paste_key.h"
#include "tests/unit/unit.h"

static bool is_paste_key(const char *bytes)
{
    size_t length, at = paste_key_find(&(struct paste_scanner){0}, bytes, strlen(bytes), &length);
    return at == 0 && length == strlen(bytes);
}

static void finds_ctrl_v_in_each_encoding(void **state)
{
    (void)state;
    static const char *const keys[] = {"\026",          "\033[118;5u",        "\033[118;5:1u",
                                       "\033[118;133u", "\033[1084::118;69u", "\033[27;5;118~"};
    /* A release, a repeat, other modifiers, other keys, a Dvorak K where QWERTY has V, a mouse. */
    static const char *const others[] = {
        "\033[118;5:3u", "\033[118;5:2u", "\033[118u",          "\033[118;6u",   "\033[118;7u",
        "\033[99;5u",    "\033[118;5R",   "\033[107::118;5u",   "\033[27;5;99~", "\033\026",
        "\033[118;5",    "\033[?118;5u",  "\033[4294967414;5u", "\033[M#!\026"};
    array_each (key, keys)
        assert_true(is_paste_key(*key));
    array_each (other, others) {
        size_t size = strlen(*other), length;
        assert_int_equal(paste_key_find(&(struct paste_scanner){0}, *other, size, &length), size);
    }
}

static void pasted_text_and_mouse_reports_hold_no_key_however_split(void **state)
{
    (void)state;
    const char *input = "a" PASTE_BEGIN "\026\033[118;5u\033" PASTE_END "\033[M#\026\026\026";
    size_t size = strlen(input), length;
    for (size_t cut = 0; cut < size; cut++) {
        struct paste_scanner scanner = {0};
        assert_int_equal(paste_key_find(&scanner, input, cut, &length), cut);
        assert_int_equal(cut + paste_key_find(&scanner, input + cut, size - cut, &length),
                         size - 1);
    }
}

static void opens_only_plain_https_urls(void **state)
{
    (void)state;
    assert_string_equal(browser_target("https://a.example"), "a.example:443");
    assert_string_equal(browser_target("HTTPS://a.example:8443/x?y=@b#z"), "a.example:8443");
    assert_string_equal(browser_target("https://203.0.113.10/"), "203.0.113.10:443");
    assert_string_equal(browser_encode("https://a.example/$(x) '\xc3\xa4%20"),
                        "https://a.example/%24%28x%29%20%27%C3%A4%20");
    static const char *const refused[] = {
        "http://a.example/",      "file:///etc/passwd",
        "--new-window",           "https://",
        "https://a.example@b/",   "https://a.example\\@b/",
        "https://0x7f.1/",        "https://2130706433/",
        "https://0177.0.0.1/",    "https://a%2eb/",
        "https://a.example/$(x)", "https://a.example/\nhttps://a.example/",
        " https://a.example/",    "https://printer/"};
    array_each (url, refused)
        assert_null(browser_target(*url));
}

static void finds_the_port_of_a_login(void **state)
{
    (void)state;
    assert_int_equal(
        browser_login_port("https://a/?a=b&redirect_uri=http%3A%2F%2Flocalhost%3A50123%2F"), 50123);
    assert_int_equal(browser_login_port("https://a/?redirect_uri=http://127.0.0.1:80&b=1"), 80);
    assert_int_equal(browser_login_port("https://a/?redirect_uri=http://localhost:65536/"), 0);
    assert_int_equal(browser_login_port("https://a/?redirect_uri=http://b.example:50123/"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_ctrl_v_in_each_encoding),
        cmocka_unit_test(pasted_text_and_mouse_reports_hold_no_key_however_split),
        cmocka_unit_test(opens_only_plain_https_urls),
        cmocka_unit_test(finds_the_port_of_a_login),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
