/* Holds back what a client sends until the server that it names has been judged. What the server
 * sends is never held back, so protocols in which it speaks first work. */
#include "sandbox/broker/connection.h"

#include <ctype.h>
#include <stdio.h>

#include "sandbox/broker/divert.h"
#include "sandbox/broker/http.h"
#include "sandbox/broker/names.h"
#include "sandbox/broker/shared.h"
#include "sandbox/broker/tls.h"

static void tell_client(struct connection *connection, size_t unread, const void *bytes,
                        size_t size)
{
    struct end *client = &connection->bridge.inside;
    /* Closing with unread bytes would reset the connection. */
    bridge_replace(client, unread, NULL, 0);
    if (!connection->bridge.outside.bytes)
        (void)send(client->watch.fd, bytes, size, MSG_NOSIGNAL);
    else
        client->broken = true;
}

const char *refusal_page(unsigned status, const char *reason)
{
    const char *body = strf("claude-sandbox: %s\n", reason);
    return strf("HTTP/1.1 %u Refused\r\nContent-Type: text/plain\r\nContent-Length: "
                "%zu\r\nConnection: close\r\n\r\n%s",
                status, strlen(body), body);
}

const char *denial_text(const struct visit *visit)
{
    const char *wanted = remedy_target(&visit->target, visit->verdict.remedy);
    const char *hint = wanted
                           ? strf("\nThe user can allow it, on the host: claude-sandbox allow %s",
                                  text_shell_word(wanted))
                           : "";
    return strf("%s is denied: %s%s", target_text(&visit->target), visit->verdict.rule, hint);
}

/* A request to or from a proxy is rewritten. The next may name another server, so a connection
 * carries only one. */
static bool is_rewritten(const struct connection *connection)
{
    return is_forwarded(connection) || connection->origin == FROM_HTTP_REQUEST;
}

static enum inspection refuse_http(struct connection *connection, size_t unread, unsigned status,
                                   const char *reason)
{
    const char *page = refusal_page(status, reason);
    tell_client(connection, unread, page, strlen(page));
    return INSPECT_REFUSED;
}

static bool led_there(const char *name, const struct visit *visit)
{
    struct strings names = names_at(&visit->target.address);
    return strings_has(&names, name);
}

static bool admits(struct connection *connection, const char *name, bool tls)
{
    struct visit *visit = &connection->visit;
    struct verdict verdict =
        judge_server_name(broker.net, visit->verdict.check, name, visit->target.port);
    verdict = divert_judge(&visit->target, name, tls, verdict);
    if (verdict.allowed) {
        snprintf(connection->server_name, sizeof connection->server_name, "%s", name);
        /* Several names may share the address, so use the one that the client sent. Any other name
         * would hide which rule opened the address, and the connection would outlive that rule. */
        if (verdict.check == CHECK_ALLOWED && !connection->proxy && led_there(name, visit)) {
            visit_set_name(visit, name);
            visit->verdict = verdict;
        }
        return true;
    }
    if (connection->bridge.inside.bytes) {
        visit->sent = connection->bridge.inside.bytes;
        visit->received = connection->bridge.outside.bytes;
        journal_write(visit, false);
        visit->id = 0;
    }
    if (name_valid(name))
        visit_set_name(visit, name);
    visit->verdict = verdict;
    return false;
}

static enum inspection open_gate(struct connection *connection)
{
    connection->bridge.inside.allowance = UNINSPECTED;
    return INSPECTED;
}

static enum inspection pass_request(struct connection *connection,
                                    const struct http_request *request, size_t size)
{
    struct end *client = &connection->bridge.inside;
    const struct target *target = &connection->visit.target;
    if (!admits(connection, request->host, false))
        return refuse_http(connection, size, 403, denial_text(&connection->visit));
    client->allowance = request->body_size;
    connection->gate = request->chunked   ? GATE_CHUNKS
                       : request->upgrade ? GATE_UPGRADED
                                          : GATE_HEAD;
    if (!is_rewritten(connection)) {
        client->allowance += request->head_size;
        return INSPECTED;
    }
    bool forwarded = is_forwarded(connection);
    if (forwarded && (request->echoes || request->tunnel))
        return refuse_http(connection, size, 403, "this request is not passed on to the proxy");
    const char *host = target_text(target);
    struct buffer head = forwarded
                             ? http_for_proxy(request, str_slice(host, strrchr(host, ':') - host),
                                              connection->proxy->credentials)
                             : http_for_proxy(request, NULL, NULL);
    bridge_replace(client, request->head_size, head.at, head.count);
    if (!request->chunked)
        connection->gate = GATE_SHUT;
    return INSPECTED;
}

/* Judges a stream that names no server, although the policy needs a name. */
static enum inspection pass_nameless(struct connection *connection, size_t size)
{
    if (!admits(connection, "", false)) {
        connection->bridge.inside.broken = true;
        return INSPECT_REFUSED;
    }
    if (!is_rewritten(connection))
        return open_gate(connection);
    connection->visit.error = "only HTTP can go through the proxy on this port";
    return refuse_http(connection, size, 400, connection->visit.error);
}

static enum inspection inspect_head(struct connection *connection, const uint8_t *bytes,
                                    size_t size)
{
    struct http_request request;
    enum reading reading = http_read_request(bytes, size, &request);
    if (reading == READ_MORE)
        return INSPECT_MORE;
    return reading == READ_DONE ? pass_request(connection, &request, size)
                                : pass_nameless(connection, size);
}

/* On ports 80 and 443, and after an upgrade that the server may have ignored, any text is treated
 * as HTTP, because a server may accept requests that our parser does not recognise. */
static bool may_be_http(const struct connection *connection, const uint8_t *bytes, size_t size)
{
    uint16_t port = connection->visit.target.port;
    if (connection->gate == GATE_UPGRADED)
        return isprint(*bytes) || isspace(*bytes);
    if (divert_guards(&connection->visit.target))
        return true;
    struct http_request request;
    enum reading reading = http_read_request(bytes, size, &request);
    /* Forges offer ssh on 443. */
    if (port == PORT_HTTP || port == PORT_HTTPS)
        return reading != READ_OTHER || size < 4 || memcmp(bytes, "SSH-", 4) != 0;
    return reading != READ_OTHER &&
           (request.version.left || reading == READ_BAD || http_usual_start(bytes, size));
}

static enum inspection inspect_start(struct connection *connection, const uint8_t *bytes,
                                     size_t size)
{
    static const uint8_t access_denied[] = {21, 3, 3, 0, 2, 2, 49};
    char name[NAME_ROOM];
    enum reading reading = tls_read_server_name(bytes, size, name);
    if (reading == READ_MORE)
        return INSPECT_MORE;
    if (reading == READ_OTHER)
        return may_be_http(connection, bytes, size) ? inspect_head(connection, bytes, size)
                                                    : open_gate(connection);
    const char *named = reading == READ_DONE ? name : "";
    if (admits(connection, named, true))
        return divert_take(connection, named) ? INSPECTED : open_gate(connection);
    if (reading == READ_BAD && size > HELLO_MAX)
        journal_limit(&connection->visit, LIMIT_HEAD, HELLO_MAX >> 10);
    tell_client(connection, size, access_denied, sizeof access_denied);
    return INSPECT_REFUSED;
}

static enum inspection inspect_chunk(struct connection *connection, const uint8_t *bytes,
                                     size_t size)
{
    uint64_t span;
    bool last;
    enum reading reading =
        http_read_chunk(bytes, size, connection->gate == GATE_CHUNKS, &span, &last);
    if (reading != READ_DONE)
        return reading == READ_MORE ? INSPECT_MORE : pass_nameless(connection, size);
    connection->bridge.inside.allowance = span;
    connection->gate = !last ? GATE_MORE_CHUNKS : is_rewritten(connection) ? GATE_SHUT : GATE_HEAD;
    return INSPECTED;
}

/* Adds "Connection: close" to a reply. Some proxies close after one reply without saying so, and
 * the client's next request would be lost. */
static void announce_close(struct end *server, const uint8_t *head, size_t size)
{
    size_t status_line = (const uint8_t *)memchr(head, '\n', size) + 1 - head;
    const char *start = strf("%.*sConnection: close\r\n", (int)status_line, (const char *)head);
    bridge_replace(server, status_line, start, strlen(start));
}

/* Squid's error pages can quote the request, with the password that we added. */
static enum inspection inspect_response(struct connection *connection, const uint8_t *bytes,
                                        size_t size)
{
    struct http_response response = {0};
    enum reading reading = http_read_response(bytes, size, &response);
    if (reading == READ_MORE)
        return INSPECT_MORE;
    bool suspect = reading != READ_DONE || response.proxy_error;
    if (is_forwarded(connection) &&
        (response.status == STATUS_PROXY_LOGIN || (suspect && connection->proxy->credentials))) {
        proxy_refused(connection, response.status);
        return refuse_http(connection, 0, 502, connection->visit.error);
    }
    struct end *server = &connection->bridge.outside;
    bool interim = reading == READ_DONE && response.status < 200;
    server->allowance = interim ? response.head_size : UNINSPECTED;
    if (reading == READ_DONE && !interim)
        announce_close(server, bytes, size);
    return INSPECTED;
}

static enum inspection inspect_stream(struct connection *connection, struct end *from,
                                      const uint8_t *bytes, size_t size)
{
    if (from == &from->bridge->outside)
        return inspect_response(connection, bytes, size);
    switch (connection->gate) {
    case GATE_START:
    case GATE_UPGRADED:
        return inspect_start(connection, bytes, size);
    case GATE_HEAD:
        return inspect_head(connection, bytes, size);
    case GATE_CHUNKS:
    case GATE_MORE_CHUNKS:
        return inspect_chunk(connection, bytes, size);
    case GATE_SHUT:
        break;
    }
    /* The proxy closes after one reply, and a client that pipelines then sends the rest again. */
    bridge_replace(from, size, NULL, 0);
    return INSPECTED;
}

static enum inspection inspect(struct end *from, const uint8_t *bytes, size_t size)
{
    struct connection *connection = OWNER(from->bridge, struct connection, bridge);
    enum inspection result = inspect_stream(connection, from, bytes, size);
    if (result == INSPECT_MORE && size == INSPECTED_MAX)
        journal_limit(&connection->visit, LIMIT_HEAD, INSPECTED_MAX >> 10);
    return result;
}

void gate_start(struct connection *connection)
{
    struct bridge *bridge = &connection->bridge;
    bool rewritten = is_rewritten(connection);
    bridge->inspect = inspect;
    divert_require_name(&connection->visit);
    bridge->inside.allowance = rewritten || connection->visit.verdict.check ? 0 : UNINSPECTED;
    bridge->outside.allowance = rewritten ? 0 : UNINSPECTED;
    connection->gate = rewritten ? GATE_HEAD : GATE_START;
}
