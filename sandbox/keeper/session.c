#include "sandbox/keeper/session.h"

#include <strings.h>

#include "policy/base/json.h"
#include "sandbox/events.h"
#include "sandbox/keeper/head.h"

enum { ALL_HELD_MAX = 64 << 20 };
enum { SWITCHING = 101, OK = 200, NO_CONTENT = 204, REDIRECT = 300, NOT_MODIFIED = 304 };
enum { BAD_REQUEST = 400, FORBIDDEN = 403, TOO_LARGE = 413, BAD_GATEWAY = 502 };

static size_t all_held;

/* ---- What filters call ---- */

static struct session *session_of(const struct exchange *exchange)
{
    return OWNER(exchange, struct session, exchange);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return head_value(session_of(exchange)->request.headers, name);
}

void exchange_drop_header(struct exchange *exchange, const char *name)
{
    struct session *session = session_of(exchange);
    struct cursor *headers = &session->request.headers, rest = *headers;
    for (struct http_header header; http_next_header(&rest, &header);) {
        if (!head_name_is_among(header.name, LIST(name)))
            continue;
        headers->left -= rest.at - header.name.at;
        rest.at = memmove((uint8_t *)header.name.at, rest.at, rest.left);
    }
}

enum step exchange_answer(struct exchange *exchange, unsigned status, const char *content_type,
                          const void *body, size_t size)
{
    struct session *session = session_of(exchange);
    const char *connection = exchange_header(exchange, "connection");
    session->last |= session->over || session->spent ||
                     http_is(session->request.version, "HTTP/1.0") ||
                     (connection && strcasestr(connection, "close"));
    bytes_add_text(&session->client.out,
                   strf("HTTP/1.1 %u %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n%s\r\n",
                        status, status < BAD_REQUEST ? "OK" : "Refused by claude-sandbox",
                        content_type, size, session->last ? "Connection: close\r\n" : ""));
    if (!str_eq(exchange->method, "HEAD"))
        bytes_add(&session->client.out, body, size);
    session->down.stage = AT_END;
    return STEP_ANSWERED;
}

void exchange_log(const struct exchange *exchange, const char *rule, const char *remedy)
{
    session_of(exchange)->log(session_of(exchange), rule, remedy);
}

static enum step answer_text(struct exchange *exchange, unsigned status, const char *text)
{
    text = strf("claude-sandbox: %s", text_inert(text));
    /* gh and npm show only these members of a JSON error, and git only plain text. */
    const char *accepted = exchange_header(exchange, "accept");
    const char *sent = exchange_header(exchange, "content-type");
    if ((accepted && strcasestr(accepted, "json")) || (sent && strcasestr(sent, "json"))) {
        AUTO_JSON cJSON *error = cJSON_CreateObject();
        json_add_string(error, "message", text);
        json_add_string(error, "error", text);
        text = json_text(error, false);
        return exchange_answer(exchange, status, "application/json", text, strlen(text));
    }
    text = strf("%s\n", text);
    return exchange_answer(exchange, status, "text/plain; charset=utf-8", text, strlen(text));
}

enum step exchange_refuse(struct exchange *exchange, const char *rule, const char *remedy)
{
    exchange_log(exchange, rule, remedy);
    return answer_text(exchange, FORBIDDEN,
                       remedy ? strf("%s; to allow it, add on the host: %s", rule, remedy) : rule);
}

void exchange_resume(struct exchange *exchange)
{
    session_of(exchange)->waiting = false;
    session_of(exchange)->wake(session_of(exchange));
}

/* ---- Both directions ---- */

/* Ends the session, and tells the client why unless a response has begun. */
static void give_up(struct session *session, unsigned status, const char *reason)
{
    session->over = true;
    if (status != BAD_GATEWAY)
        session->log(session, reason, NULL);
    if (session->down.stage < AT_BODY)
        answer_text(&session->exchange, status, reason);
}

static void server_failed(struct session *session, const char *error)
{
    session->error = error;
    give_up(session, BAD_GATEWAY, strf("%s: %s", session->host, error));
}

/* Adds to the held body. False if too much is held now. */
static bool hold(struct session *session, struct body *body, struct peer *from,
                 enum reading *reading)
{
    struct exchange *exchange = &session->exchange;
    *reading = body_take(body, from, &exchange->body);
    exchange->body_whole = body->whole;
    all_held += exchange->body.count - session->held;
    session->held = exchange->body.count;
    return session->held <= HELD_MAX && all_held <= ALL_HELD_MAX;
}

static void release(struct session *session)
{
    bytes_free(&session->exchange.body);
    all_held -= session->held;
    session->held = 0;
}

static enum step run_filters(struct session *session, bool response)
{
    for (; session->filters[session->filter]; session->filter++) {
        const struct filter *filter = session->filters[session->filter];
        enum step (*call)(struct exchange *, void **) =
            response ? filter->response : filter->request;
        /* The filter before may have changed the vault or the headers. */
        struct authentication found = head_authentication(&session->request, &session->exchange);
        session->exchange.credential = found.used ? strf("%s", found.used->name) : NULL;
        session->exchange.foreign_key = found.foreign;
        /* Set first, because a filter may call exchange_resume before it returns. */
        session->waiting = true;
        enum step step =
            call ? call(&session->exchange, &session->states[session->filter]) : STEP_PASS;
        session->waiting &= step == STEP_WAIT;
        if (step != STEP_PASS)
            return step;
    }
    session->filter = 0;
    return STEP_PASS;
}

/* Passes on what has arrived of a body, or drops it if `to` is null. */
static enum reading pass_body(struct direction *direction, struct peer *from, struct peer *to)
{
    static struct bytes data;
    if (to && to->out.count >= WINDOW)
        return READ_MORE;
    enum reading reading = body_take(&direction->body, from, to ? &data : NULL);
    if (to)
        body_put(&direction->body, &data, &to->out);
    if (reading == READ_DONE)
        direction->stage = AT_END;
    return reading;
}

/* ---- The request ---- */

static void begin_exchange(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    const struct http_request *request = &session->request;
    const char *upgrade = exchange_header(exchange, "upgrade");
    session->up.body = body_begin((struct http_framing){
        request->chunked ? FRAMING_CHUNKED : FRAMING_COUNTED, request->body_size});
    exchange->host = session->host;
    exchange->port = session->port;
    exchange->body_whole = session->up.body.whole;
    /* Any other protocol could carry requests and headers that the keeper does not see. */
    exchange->upgrade = upgrade && strcasecmp(upgrade, "websocket") == 0 && exchange->body_whole;
    bytes_add(&session->texts, cursor_text(request->method), request->method.left + 1);
    bytes_add(&session->texts, cursor_text(request->path), request->path.left + 1);
    exchange->method = (const char *)session->texts.at;
    exchange->target = exchange->method + request->method.left + 1;
    /* A server that answered this itself might not read the body, and take it for a request. */
    if (exchange_header(exchange, "expect") && !exchange->body_whole)
        bytes_add_text(&session->client.out, "HTTP/1.1 100 Continue\r\n\r\n");
    session->up.stage = AT_FILTERS;
}

static void read_request_head(struct session *session)
{
    struct peer *client = &session->client;
    struct bytes *head = &session->up.head;
    struct http_request request;
    if (!client->in.count || client->out.count >= WINDOW || session->server.out.count >= WINDOW)
        return;
    enum reading reading = http_read_request(client->in.at, client->in.count, &request);
    if (reading == READ_MORE && client->in.count < WINDOW) {
        session->over = client->ended;
        return;
    }
    if (reading != READ_DONE || request.head_size > WINDOW) {
        give_up(session, BAD_REQUEST,
                reading == READ_BAD || reading == READ_OTHER
                    ? "the request is not HTTP/1.1, or is ambiguous about its host or its length"
                    : "the request's head is longer than 64 KiB");
        return;
    }
    bytes_add(head, client->in.at, request.head_size);
    bytes_drop(&client->in, request.head_size);
    http_read_request(head->at, head->count, &session->request);
    const char *objection = head_objection(&session->request, session->host, session->port);
    if (objection)
        give_up(session, FORBIDDEN, objection);
    else
        begin_exchange(session);
}

static void send_request_head(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    struct bytes *out = &session->server.out;
    const char *head = head_for_server(&session->request, exchange);
    if (strlen(head) > 2 * (size_t)WINDOW) {
        give_up(session, BAD_REQUEST, "the request repeats a credential too often");
        return;
    }
    bytes_add_text(out, head);
    if (exchange->body_whole)
        bytes_move(&exchange->body, out, exchange->body.count);
    else
        body_put(&session->up.body, &exchange->body, out);
    session->up.stage = exchange->body_whole ? AT_END : AT_BODY;
    session->sent = true;
    release(session);
}

static void body_failed(struct session *session)
{
    if (session->client.ended)
        session->over = true;
    else
        give_up(session, BAD_REQUEST, "the request's chunks are malformed");
}

static void filter_request(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    if (session->wants_more) {
        size_t before = exchange->body.count;
        enum reading reading;
        if (exchange->body_whole || !hold(session, &session->up.body, &session->client, &reading)) {
            give_up(session, TOO_LARGE, "the request's body is too large to be checked");
            return;
        }
        if (reading == READ_BAD)
            body_failed(session);
        if (reading == READ_BAD || (reading == READ_MORE && exchange->body.count == before))
            return;
    }
    enum step step = run_filters(session, false);
    session->wants_more = step == STEP_MORE;
    if (step == STEP_PASS)
        send_request_head(session);
    else if (step == STEP_ANSWERED)
        session->up.stage = AT_BODY;
}

static void move_request(struct session *session)
{
    if (session->up.stage == AT_HEAD)
        read_request_head(session);
    else if (session->up.stage == AT_FILTERS && !session->waiting)
        filter_request(session);
    else if (session->up.stage == AT_BODY &&
             pass_body(&session->up, &session->client, session->sent ? &session->server : NULL) ==
                 READ_BAD)
        body_failed(session);
}

/* ---- The response ---- */

static bool has_body(const struct session *session)
{
    unsigned status = session->response.status;
    return status != NO_CONTENT && status != NOT_MODIFIED &&
           !str_eq(session->exchange.method, "HEAD");
}

static void no_response(struct session *session)
{
    if (session->server.distrust) {
        session->error = session->server.distrust;
        give_up(session, BAD_GATEWAY,
                strf("nothing was sent to %s, because its TLS handshake failed: %s", session->host,
                     session->error));
    } else if (session->reused) {
        /* Clients repeat a request that met a closing connection, but not one that got a 502. */
        session->over = true;
    } else {
        server_failed(session, "the server closed the connection without a response");
    }
}

/* A server that leaves a body unread takes it for the start of the next request. The client could
 * then attach the next request's real credential to a request that no filter has seen. */
static bool body_may_be_unread(const struct session *session)
{
    const struct http_request *request = &session->request;
    return session->up.stage != AT_END || head_has_odd_body(request) ||
           (session->response.status >= REDIRECT && (request->chunked || request->body_size));
}

static void begin_response(struct session *session, struct http_framing framing)
{
    struct exchange *exchange = &session->exchange;
    unsigned status = session->response.status;
    if (status >= OK) {
        session->down.body =
            body_begin(has_body(session) ? framing : (struct http_framing){FRAMING_COUNTED, 0});
        session->down.stage = exchange->hold_response ? AT_FILTERS : AT_BODY;
        exchange->status = status;
        exchange->body_whole = false;
        session->spent = body_may_be_unread(session);
    }
    session->tunnel = status == SWITCHING;
    if (session->down.stage != AT_FILTERS)
        bytes_add_text(&session->client.out,
                       head_for_client(&session->response, NULL, session->spent));
}

static void read_response_head(struct session *session)
{
    struct peer *server = &session->server;
    struct bytes *head = &session->down.head;
    struct http_response response;
    struct http_framing framing;
    if (session->client.out.count >= WINDOW)
        return;
    enum reading reading = server->in.count
                               ? http_read_response(server->in.at, server->in.count, &response)
                               : READ_MORE;
    if (reading == READ_MORE && server->in.count < WINDOW) {
        if (server->ended)
            no_response(session);
        return;
    }
    if (reading != READ_DONE || response.status < 100 || !http_read_framing(&response, &framing) ||
        (response.status == SWITCHING && !session->exchange.upgrade)) {
        server_failed(session, "the server's response is not valid HTTP/1.1");
        return;
    }
    bytes_drop(head, head->count);
    bytes_add(head, server->in.at, response.head_size);
    bytes_drop(&server->in, response.head_size);
    http_read_response(head->at, head->count, &session->response);
    begin_response(session, framing);
}

static void filter_response(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    enum reading reading = READ_DONE;
    if (!exchange->body_whole &&
        (!hold(session, &session->down.body, &session->server, &reading) || reading == READ_BAD)) {
        server_failed(session, "the server's response is incomplete, or too large to be checked");
        return;
    }
    if (reading != READ_DONE || run_filters(session, true) != STEP_PASS)
        return;
    bytes_add_text(&session->client.out,
                   head_for_client(&session->response, has_body(session) ? &exchange->body : NULL,
                                   session->spent));
    if (has_body(session))
        bytes_move(&exchange->body, &session->client.out, exchange->body.count);
    session->down.stage = AT_END;
}

static void move_response(struct session *session)
{
    if (session->down.stage == AT_HEAD) {
        read_response_head(session);
    } else if (session->down.stage == AT_FILTERS && !session->waiting) {
        filter_response(session);
    } else if (session->down.stage == AT_BODY &&
               pass_body(&session->down, &session->server, &session->client) == READ_BAD) {
        server_failed(session, "the server's response broke off");
    }
}

/* ---- From one exchange to the next ---- */

static void end_exchange(struct session *session)
{
    for (size_t i = 0; i < FILTERS_MAX; i++) {
        if (session->states[i] && session->filters[i]->end)
            session->filters[i]->end(&session->exchange, session->states[i]);
        session->states[i] = NULL;
    }
    release(session);
    bytes_free(&session->up.head);
    bytes_free(&session->down.head);
    bytes_free(&session->texts);
    session->up = session->down = (struct direction){0};
    session->request = (struct http_request){0};
    session->exchange = (struct exchange){0};
    session->reused |= session->sent;
    session->over |= session->last || session->spent;
    session->filter = 0;
    session->waiting = session->wants_more = session->sent = false;
}

static void pass_through(struct session *session, struct peer *from, struct peer *to)
{
    if (to->out.count < WINDOW)
        bytes_move(&from->in, &to->out, from->in.count);
    session->over |= from->ended && !from->in.count;
}

/* Whether the server is of no more use. What it sent unasked would be taken for the next response.
 * A server that failed its handshake is kept, so that the client's request gets the reason. */
static bool is_stale(const struct session *session)
{
    const struct peer *server = &session->server;
    return session->up.stage == AT_HEAD && !server->distrust && (server->ended || server->in.count);
}

static bool is_abandoned(const struct session *session)
{
    const struct peer *client = &session->client;
    /* After an early response, a client may stop its upload and wait for the connection's end. */
    if (session->sent && session->down.stage == AT_END && session->server.ended)
        return true;
    if (session->sent && session->exchange.hold_response && session->down.stage != AT_END)
        return false;
    return client->ended && (session->up.stage == AT_END || session->waiting || !client->in.count);
}

/* A number that differs after any step. */
static uint64_t progress(const struct session *session)
{
    return session->client.in.count + session->server.in.count +
           ((uint64_t)(session->up.stage + session->down.stage + session->wants_more) << 32);
}

bool session_move(struct session *session)
{
    if (session->over)
        return false;
    uint64_t before = progress(session);
    if (session->tunnel) {
        pass_through(session, &session->client, &session->server);
        pass_through(session, &session->server, &session->client);
    } else {
        if (session->sent)
            move_response(session);
        if (!session->over && !session->tunnel && !is_stale(session))
            move_request(session);
        if (session->up.stage == AT_END && session->down.stage == AT_END) {
            end_exchange(session);
            return true;
        }
        if (progress(session) == before)
            session->over |= is_stale(session) || is_abandoned(session);
    }
    return session->over || progress(session) != before;
}

void session_close(struct session *session)
{
    end_exchange(session);
    struct bytes *queues[] = {&session->client.in, &session->client.out, &session->server.in,
                              &session->server.out};
    array_each (queue, queues)
        bytes_free(*queue);
}
