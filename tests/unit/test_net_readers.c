#include "sandbox/broker/dns.h"
#include "sandbox/broker/http.h"
#include "sandbox/broker/tls.h"
#include "tests/unit/unit.h"

#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1
#define GET "GET / HTTP/1.1\r\n"

static void requests_name_one_host_or_are_bad(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum reading reading;
        const char *host;
    } cases[] = {
        {GET "hOsT: \tA.test.:80 \r\n\r\n", READ_DONE, "a.test"},
        {"\r\n" GET "Host: a\r\n\r\n", READ_DONE, "a"},
        {"GET / HTTP/1.0\r\n\r\n", READ_DONE, ""},
        {"GET http://b/ HTTP/1.0\r\n\r\n", READ_DONE, "b"},
        {"CONNECT b:443 HTTP/1.1\r\n\r\n", READ_DONE, "b"},
        {GET "Host: a@b\r\n\r\n", READ_DONE, "a?b"},
        {"GET http://b/ HTTP/1.1\r\nHost: a\r\n\r\n", READ_BAD, NULL},
        {"GET http://a:1@b/ HTTP/1.1\r\nHost: a\r\n\r\n", READ_BAD, NULL},
        {"GET @b/ HTTP/1.1\r\nHost: a\r\n\r\n", READ_BAD, NULL},
        {GET "Host: a\r\nHost: b\r\n\r\n", READ_BAD, NULL},
        {GET "Host: a\r\nHost : b\r\n\r\n", READ_BAD, NULL},
        {GET "Host: a\r\n .b\r\n\r\n", READ_BAD, NULL},
        {GET "Host: a\r\nX: y\nHost: b\r\n\r\n", READ_BAD, NULL},
        {GET "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", READ_BAD, NULL},
        {GET "Content-Length: +1\r\n\r\n", READ_BAD, NULL},
        {GET "Content-Length: 18446744073709551617\r\n\r\n", READ_BAD, NULL},
        {GET "Transfer-Encoding: xchunked\r\n\r\n", READ_BAD, NULL},
        {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", READ_BAD, NULL},
        {"EHLO x\r\n", READ_OTHER, NULL},
        {"\x01\x02", READ_OTHER, NULL},
    };
    array_each (row, cases) {
        const uint8_t *bytes = (const uint8_t *)row->text;
        struct http_request request;
        if (http_read_request(bytes, strlen(row->text), &request) != row->reading ||
            (row->host && !str_eq(request.host, row->host)))
            fail_msg("misread: %s", row->text);
        for (size_t size = 0; row->host && size < strlen(row->text); size++)
            assert_int_equal(http_read_request(bytes, size, &request), READ_MORE);
    }
}

static void chunks_are_followed(void **state)
{
    (void)state;
    uint64_t span;
    bool last;
    assert_int_equal(http_read_chunk(BYTES("1F;x=y\r\n"), true, &span, &last), READ_DONE);
    assert_true(span == 8 + 31 && !last);
    assert_int_equal(http_read_chunk(BYTES("\r\n0\r\nA: b\r\n\r\nGET"), false, &span, &last),
                     READ_DONE);
    assert_true(span == 13 && last);
    assert_int_equal(http_read_chunk(BYTES("\r\n0\r\n"), false, &span, &last), READ_MORE);
    assert_int_equal(http_read_chunk(BYTES("xx0\r\n\r\n"), false, &span, &last), READ_BAD);
    assert_int_equal(http_read_chunk(BYTES("0x1\r\n"), true, &span, &last), READ_BAD);
}

static enum reading read_hello_with(const uint8_t *extensions, size_t size, char name[NAME_ROOM])
{
    uint8_t bytes[256] = {22, 3, 1};
    uint8_t *at = put_number(put_number(bytes + 3, 4 + 40 + size, 2), 1 << 24 | (40 + size), 4);
    at = mempcpy(put_number(at + 38, size, 2), extensions, size);
    for (const uint8_t *end = bytes; end < at; end++)
        assert_int_equal(tls_read_server_name(bytes, end - bytes, name), READ_MORE);
    return tls_read_server_name(bytes, at - bytes, name);
}

static void a_hello_names_one_server_or_is_bad(void **state)
{
    (void)state;
#define NAMED(three) "\0\0\0\10\0\6\0\0\3" three
    char name[NAME_ROOM];
    assert_int_equal(read_hello_with(BYTES("\0\5\0\1x" NAMED("A.b")), name), READ_DONE);
    assert_string_equal(name, "a.b");
    assert_int_equal(read_hello_with(BYTES(NAMED("a\0b")), name), READ_DONE);
    assert_string_equal(name, "a?b");
    assert_int_equal(read_hello_with(BYTES(NAMED("a.b") NAMED("c.d")), name), READ_BAD);
    assert_int_equal(read_hello_with(BYTES("\0\0\0\12\0\10\0\0\1a\0\0\1b"), name), READ_BAD);
    assert_int_equal(read_hello_with(BYTES(NAMED("a.b") "\0\5\0\7"), name), READ_BAD);
}

static void only_addresses_on_the_chain_count(void **state)
{
    (void)state;
#define RECORD(owner, type, data) owner "\0" type "\0\1\0\0\0\1\0" data
    static const char reply[] =
        "\0\7\x81\x80\0\1\0\3\0\0\0\0"
        "\1A\0\0\1\0\1" RECORD("\1b\0", "\1", "\4\1\2\3\4") RECORD("\1c\0", "\1", "\4\5\6\7\10")
            RECORD("\xc0\14", "\5", "\3\1B\0");
    static const char loop[] = "\0\7\x81\x80\0\1\0\1\0\0\0\0"
                               "\1a\0\0\1\0\1" RECORD("\xc0\14", "\5", "\2\xc0\14");
    static struct dns_answer answer;
    struct dns_question question;
    dns_make_question(&question, "a", ns_t_a);
    assert_true(dns_read_answer(BYTES(reply), &question, 7, &answer));
    assert_true(answer.alias_count == 1 && answer.address_count == 1);
    assert_string_equal(address_text(answer.addresses), "1.2.3.4");
    assert_true(dns_read_answer(BYTES(loop), &question, 7, &answer) && !answer.address_count);
    assert_false(dns_read_answer(BYTES(reply), &question, 8, &answer));
    dns_make_question(&question, "b", ns_t_a);
    assert_false(dns_read_answer(BYTES(reply), &question, 7, &answer));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_name_one_host_or_are_bad),
        cmocka_unit_test(chunks_are_followed),
        cmocka_unit_test(a_hello_names_one_server_or_is_bad),
        cmocka_unit_test(only_addresses_on_the_chain_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
