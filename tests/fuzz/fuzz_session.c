/* The keeper's HTTP. The input is the client's bytes, 0xff, and the server's; its first byte says
 * how they are split up and what the filter does. Whatever goes to the server has to be a series of
 * well-formed requests for the one host, with the real value only in authentication headers. */
#include <assert.h>

#include "sandbox/keeper/head.h"
#include "sandbox/keeper/session.h"

#define HOST "a.example"
#define REAL "real/value"

enum { STEP_BITS = 15, HOLD_BODY = 16, HOLD_RESPONSE = 32, REFUSE = 64, DROP = 128 };

static uint8_t mode;

static enum step check(struct exchange *exchange, void **state)
{
    (void)state;
    if (mode & DROP)
        exchange_drop_header(exchange, "cookie");
    if (mode & HOLD_BODY && !exchange->body_whole && exchange->body.count < 8)
        return STEP_MORE;
    exchange->hold_response = mode & HOLD_RESPONSE;
    return mode & REFUSE && str_eq(exchange->method, "POST") ? exchange_refuse(exchange, "no", NULL)
                                                             : STEP_PASS;
}

static void ignore(const struct session *session, const char *rule, const char *remedy)
{
    (void)session, (void)rule, (void)remedy;
}

static void feed(struct peer *peer, struct cursor *rest)
{
    size_t step = mode & STEP_BITS ? mode & STEP_BITS : rest->left;
    struct cursor part = cursor_take(rest, step < rest->left ? step : rest->left);
    bytes_add(&peer->in, part.at, part.left);
}

static void check_head(const struct http_request *request, bool input_has_value)
{
    assert(str_eq(request->host, HOST) && !request->tunnel && !request->echoes);
    struct cursor headers = request->headers;
    for (struct http_header header; http_next_header(&headers, &header);) {
        struct authentication found = {0};
        vault_swap_in(HOST, PORT_HTTPS, cursor_text(header.name), "standing", &found);
        assert(input_has_value || found.used || !strstr(cursor_text(header.value), REAL));
    }
}

static void check_sent(struct peer *sent, bool input_has_value)
{
    while (sent->in.count) {
        struct http_request request;
        assert(http_read_request(sent->in.at, sent->in.count, &request) == READ_DONE);
        check_head(&request, input_has_value);
        if (request.upgrade)
            return;
        bytes_drop(&sent->in, request.head_size);
        struct body body = body_begin((struct http_framing){
            request.chunked ? FRAMING_CHUNKED : FRAMING_COUNTED, request.body_size});
        enum reading reading = body_take(&body, sent, NULL);
        assert(reading != READ_BAD);
        if (reading == READ_MORE)
            return;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    vault_put(&(struct credential){"A", "standing", REAL, strings_from(LIST(HOST)), ""});
    struct cursor server = {data, size, false};
    mode = cursor_number(&server, 1);
    const uint8_t *split = server.left ? memchr(server.at, 0xff, server.left) : NULL;
    struct cursor client = cursor_take(&server, split ? (size_t)(split - server.at) : server.left);
    cursor_take(&server, split != NULL);

    struct http_response response;
    if (http_read_response(server.at, server.left, &response) == READ_DONE)
        assert(!strstr(head_for_client(&response, NULL, false), REAL));

    const struct filter filter = {.request = check}, *const table[] = {&filter, NULL};
    struct session session = {HOST, PORT_HTTPS, table, .log = ignore};
    struct peer sent = {0};
    while (!session.over) {
        feed(&session.client, &client);
        if (session.sent || session.tunnel || !client.left)
            feed(&session.server, &server);
        while (session_move(&session)) {
            bytes_move(&session.server.out, &sent.in, session.server.out.count);
            bytes_drop(&session.client.out, session.client.out.count);
        }
        /* Once both have ended, the session has to end too. */
        assert(session.over || !session.client.ended);
        session.client.ended = session.server.ended = !client.left && !server.left;
    }
    check_sent(&sent, memmem(data, size, REAL, strlen(REAL)));
    session_close(&session);
    bytes_free(&sent.in);
    return 0;
}
