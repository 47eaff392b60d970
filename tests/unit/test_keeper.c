#include "sandbox/keeper/head.h"
#include "sandbox/keeper/session.h"
#include "tests/unit/unit.h"

#define HOST "a.example"
#define POST "POST /token HTTP/1.1\r\nHost: " HOST "\r\n"

static void test_secret_values(void **state)
{
    (void)state;
    assert_string_equal(secret_clean("A  B.example.:443,\t*.c.example:8443"),
                        "A b.example *.c.example:8443");
    const char *bad[] = {"A",       "1A a.example", "A=b a.example", "PATH a.example", "A *",
                         "A *.com", "A [::1]",      "A localhost",   "A a.example/b",  "A a.*.b"};
    array_each (value, bad)
        assert_null(secret_clean(*value));
    assert_true(host_covers("*.a.example:8443", "c.b.a.example", 8443));
    assert_true(host_covers("a.example:8443", "a.example", 0));
    assert_false(host_covers("a.example", "a.example", 8443));
    assert_false(host_covers("a.example", "b.a.example", 443));
    assert_false(host_covers("*.a.example", "a.example", 443));
    assert_false(host_covers("*.a.example", "ba.example", 443));
}

static void test_stand_ins_keep_only_a_label(void **state)
{
    (void)state;
    const char *rows[][2] = {{"ghp_0123456789abcdefABCDEF", "ghp_"},
                             {"ab-cde-key01-0123456789abcdefABCDEF", "ab-cde-key01-"},
                             {"correct-horse-battery-staple-and-more-words", ""},
                             {"hunter_Two2", ""}};
    array_each (row, rows) {
        const char *value = (*row)[0], *stand_in = stand_in_for(value);
        const char *rest = str_after(stand_in, (*row)[1]);
        assert_true(rest && strlen(rest) >= 20 && !strpbrk(rest, "-_"));
        assert_true(strlen(value) < 20 || strlen(value) == strlen(stand_in));
        assert_string_not_equal(stand_in, stand_in_for(value));
    }
    assert_int_equal(strspn(stand_in_for("0123456789abcdef01234567"), "0123456789abcdef"), 24);
}

static void put(const char *value)
{
    assert_true(
        vault_put(&(struct credential){"A", "standing", value, strings_from(LIST(HOST)), ""}));
}

static void test_foreign_keys_and_new_values(void **state)
{
    (void)state;
    put("first-value");
    put("second-value");
    assert_string_equal(vault_swap_out("first-value,SECOND-VALUE"), "standing,standing");
    assert_false(vault_put(&(struct credential){"A", "standing", "two\r\nlines", {0}, ""}));
    const struct {
        const char *value, *sent;
        bool foreign;
    } rows[] = {
        {"standing", "second-value", false},
        {"token  standing", "token  second-value", false},
        {"Basic YTpzdGFuZGluZw==", "Basic YTpzZWNvbmQtdmFsdWU=", false},
        {"Bearer other", "Bearer other", true},
        {"Bearer other,standing", "Bearer other,second-value", true},
        {"a-key-of-another-account standing", "a-key-of-another-account second-value", true},
        {"Basic !", "Basic !", true}};
    array_each (row, rows) {
        struct authentication found = {0};
        assert_string_equal(vault_swap_in(HOST, 443, "Authorization", row->value, &found),
                            row->sent);
        assert_int_equal(found.foreign, row->foreign);
    }
}

static void test_a_key_under_another_spelling_is_foreign(void **state)
{
    (void)state;
    const char text[] = POST "x_api_key: theirs\r\n\r\n";
    struct http_request request;
    assert_int_equal(http_read_request((const uint8_t *)text, strlen(text), &request), READ_DONE);
    assert_true(head_authentication(&request, &(struct exchange){.host = HOST}).foreign);
}

static struct {
    bool resumed, ended;
    const char *rule;
} seen;

/* Waits once, rewrites the whole request, and then the response. */
static enum step on_request(struct exchange *exchange, void **state)
{
    *state = &seen;
    if (!exchange->body_whole)
        return STEP_MORE;
    if (!seen.resumed)
        return STEP_WAIT;
    exchange_drop_header(exchange, "cookie");
    bytes_add_text(&exchange->body, "+");
    exchange->hold_response = true;
    return STEP_PASS;
}

static enum step on_response(struct exchange *exchange, void **state)
{
    (void)state;
    bytes_add_text(&exchange->body, strf("%u", exchange->status));
    return STEP_PASS;
}

static void on_end(struct exchange *exchange, void *state)
{
    (void)exchange, (void)state;
    seen.ended = true;
}

static void on_log(const struct session *session, const char *rule, const char *remedy)
{
    (void)session, (void)remedy;
    seen.rule = rule;
}

static void on_wake(struct session *session)
{
    (void)session;
    seen.resumed = true;
}

static struct session new_session(void)
{
    static const struct filter filter = {on_request, on_response, on_end};
    static const struct filter *const table[] = {&filter, NULL};
    memset(&seen, 0, sizeof seen);
    return (struct session){HOST, 443, table, .log = on_log, .wake = on_wake};
}

/* Gives one peer's bytes to the session, and takes what the other gets. */
static const char *pass(struct session *session, struct peer *from, const char *text,
                        struct peer *to)
{
    bytes_add_text(&from->in, text);
    while (session_move(session))
        ;
    const char *sent = to->out.count ? str_slice((const char *)to->out.at, to->out.count) : "";
    bytes_drop(&to->out, to->out.count);
    return sent;
}

static void test_a_filter_holds_waits_and_rewrites(void **state)
{
    (void)state;
    struct session session = new_session();
    struct peer *client = &session.client, *server = &session.server;
    assert_string_equal(pass(&session, client,
                             POST
                             "Cookie: a\r\nX-Api-Key: standing\r\nCookie: b\r\n"
                             "Accept-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na",
                             server),
                        "");
    assert_string_equal(pass(&session, client, "\r\n1\r\nb\r\n0\r\n\r\n", server), "");
    put("newest-value");
    exchange_resume(&session.exchange);
    assert_string_equal(pass(&session, client, "", server),
                        POST "X-Api-Key: newest-value\r\nAccept-Encoding: identity\r\n"
                             "Content-Length: 3\r\n\r\nab+");
    client->ended = true;
    assert_string_equal(pass(&session, server,
                             "HTTP/1.1 201 A\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nc", client),
                        "");
    assert_false(seen.ended || session.over);
    assert_string_equal(pass(&session, server, "\r\n0\r\n\r\n", client),
                        "HTTP/1.1 201 A\r\nContent-Length: 4\r\n\r\nc201");
    assert_true(seen.ended && session.over);
    session_close(&session);
}

static void test_what_is_held_is_bounded(void **state)
{
    (void)state;
    struct session session = new_session();
    pass(&session, &session.client, POST "Content-Length: 99999999\r\n\r\n", &session.client);
    const char *reply =
        pass(&session, &session.client, strf("%*s", HELD_MAX + 1, ""), &session.client);
    assert_non_null(str_after(reply, "HTTP/1.1 413 "));
    assert_true(session.over && seen.rule && !session.server.out.count);
    session_close(&session);
    assert_true(seen.ended);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_secret_values),
        cmocka_unit_test(test_stand_ins_keep_only_a_label),
        cmocka_unit_test(test_foreign_keys_and_new_values),
        cmocka_unit_test(test_a_key_under_another_spelling_is_foreign),
        cmocka_unit_test(test_a_filter_holds_waits_and_rewrites),
        cmocka_unit_test(test_what_is_held_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
