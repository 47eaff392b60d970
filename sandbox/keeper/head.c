#include "sandbox/keeper/head.h"

#include <ctype.h>
#include <strings.h>

enum { HEADERS_MAX = 256 };

static const char *const *const framing_headers = LIST("content-length", "transfer-encoding");

/* The keeper writes these itself, or they would make a front end route or parse the request in
 * another way than the keeper did. */
static const char *const *const withheld_headers =
    LIST("host", "content-length", "transfer-encoding", "connection", "upgrade", "expect", "te",
         "trailer", "forwarded", "x-forwarded-host", "x-forwarded-server", "x-host",
         "x-original-host", "x-http-host-override");

const char *cursor_text(struct cursor text)
{
    return str_slice((const char *)text.at, text.left);
}

/* Some servers take an underscore in a header's name for a hyphen. */
static const char *with_hyphens(struct cursor name)
{
    char *text = str_slice((const char *)name.at, name.left);
    for (char *at = text; (at = strchr(at, '_'));)
        *at = '-';
    return text;
}

bool head_name_is_among(struct cursor name, const char *const *names)
{
    const char *text = with_hyphens(name);
    while (*names && strcasecmp(*names, text) != 0)
        names++;
    return *names;
}

const char *head_value(struct cursor headers, const char *name)
{
    struct strings values = {0};
    for (struct http_header header; http_next_header(&headers, &header);)
        if (head_name_is_among(header.name, LIST(name)))
            vec_push(&values, cursor_text(header.value));
    return values.count ? strings_join(&values, ", ") : NULL;
}

/* TRACK is IIS's name for TRACE, and web frameworks let a header replace the method. */
static bool asks_for_echo(const struct http_request *request)
{
    bool echoes = request->echoes || http_is(request->method, "TRACK");
    struct cursor headers = request->headers;
    for (struct http_header header; http_next_header(&headers, &header);)
        echoes |= (http_is(header.value, "TRACE") || http_is(header.value, "TRACK")) &&
                  strcasestr(cursor_text(header.name), "method");
    return echoes;
}

const char *head_objection(const struct http_request *request, const char *host, uint16_t port)
{
    struct cursor path = request->path, headers = request->headers;
    bool in_origin_form = path.at == request->method.at + request->method.left + 1;
    if (request->tunnel || !in_origin_form || !path.left || *path.at != '/')
        return "the request's target is not a path";
    if (!str_eq(request->host, host) || (request->port && request->port != port))
        return "the Host header does not name the server of the TLS connection";
    if (asks_for_echo(request))
        return "TRACE and Max-Forwards would have the server send the request back";
    for (size_t i = 0; i < path.left; i++)
        if (!isgraph(path.at[i]))
            return "the request's target has a byte that is not printable ASCII";
    size_t count = 0;
    for (struct http_header header; http_next_header(&headers, &header);)
        if (++count > HEADERS_MAX)
            return "the request has more than 256 headers";
    return NULL;
}

bool head_has_odd_body(const struct http_request *request)
{
    const char *method = cursor_text(request->method);
    return (request->chunked || request->body_size) && !str_eq(method, "POST") &&
           !str_eq(method, "PUT") && !str_eq(method, "PATCH");
}

static void add_own_headers(struct buffer *head, const struct http_request *request,
                            const struct exchange *exchange)
{
    const char *connection = head_value(request->headers, "connection");
    if (exchange->upgrade)
        buffer_addf(head, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (head_has_odd_body(request) || (connection && strcasestr(connection, "close")))
        buffer_addf(head, "Connection: close\r\n");
    if (exchange->hold_response)
        buffer_addf(head, "Accept-Encoding: identity\r\n");
    if (request->chunked && !exchange->body_whole)
        buffer_addf(head, "Transfer-Encoding: chunked\r\n");
    else if (request->chunked || exchange->body.count ||
             head_value(request->headers, "content-length"))
        buffer_addf(head, "Content-Length: %ju\r\n",
                    (uintmax_t)(exchange->body_whole ? exchange->body.count : request->body_size));
}

const char *head_for_server(const struct http_request *request, const struct exchange *exchange)
{
    struct buffer head = {0};
    buffer_addf(&head, "%s %s %s\r\nHost: %s\r\n", exchange->method, exchange->target,
                http_is(request->version, "HTTP/1.0") ? "HTTP/1.0" : "HTTP/1.1",
                host_port_text(exchange->host, request->port));
    struct cursor headers = request->headers;
    for (struct http_header header; http_next_header(&headers, &header);) {
        const char *name = cursor_text(header.name);
        if (!head_name_is_among(header.name, withheld_headers) &&
            !(exchange->hold_response && http_is(header.name, "accept-encoding")))
            buffer_addf(&head, "%s: %s\r\n", name,
                        vault_swap_in(exchange->host, exchange->port, name,
                                      cursor_text(header.value), &(struct authentication){0}));
    }
    add_own_headers(&head, request, exchange);
    return strf("%s\r\n", buffer_text(&head));
}

struct authentication head_authentication(const struct http_request *request,
                                          const struct exchange *exchange)
{
    struct authentication found = {0};
    struct cursor headers = request->headers;
    for (struct http_header header; http_next_header(&headers, &header);) {
        ARENA_SCOPE;
        vault_swap_in(exchange->host, exchange->port, with_hyphens(header.name),
                      cursor_text(header.value), &found);
    }
    return found;
}

const char *head_for_client(const struct http_response *response, const struct bytes *held,
                            bool last)
{
    struct buffer head = {0};
    buffer_addf(&head, "%s\r\n", cursor_text(response->status_line));
    struct cursor headers = response->headers;
    /* Alt-Svc would send the client to QUIC, where its stand-in is worthless. */
    for (struct http_header header; http_next_header(&headers, &header);)
        if (!http_is(header.name, "alt-svc") && !(last && http_is(header.name, "connection")) &&
            !(held && head_name_is_among(header.name, framing_headers)))
            buffer_addf(&head, "%s: %s\r\n", cursor_text(header.name), cursor_text(header.value));
    if (held)
        buffer_addf(&head, "Content-Length: %zu\r\n", held->count);
    buffer_addf(&head, "%s\r\n", last ? "Connection: close\r\n" : "");
    return vault_swap_out(buffer_text(&head));
}
