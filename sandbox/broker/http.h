/* Parses enough of HTTP/1 to know each request's host and where the next request starts. Anything
 * that two servers might parse differently is READ_BAD. No input or output happens here. */
#pragma once

#include "policy/net/name.h"
#include "sandbox/broker/cursor.h"

struct http_request {
    size_t head_size;
    struct cursor method, path, version, headers;
    char host[NAME_ROOM]; /* without its port; empty if there is none */
    uint64_t body_size;
    bool chunked;
    bool upgrade; /* another protocol may follow */
    bool tunnel;  /* CONNECT */
    bool echoes;  /* a proxy would answer with the request itself */
};

enum reading http_read_request(const uint8_t *bytes, size_t size, struct http_request *request);

/* Whether the bytes could start a request with one of the usual methods. */
bool http_usual_start(const uint8_t *bytes, size_t size);

/* The next piece of a chunked body: how many bytes it takes, and whether it is the last. */
enum reading http_read_chunk(const uint8_t *bytes, size_t size, bool first, uint64_t *span,
                             bool *last);

enum { STATUS_LOGIN = 401, STATUS_PROXY_LOGIN = 407 };

struct http_response {
    size_t head_size;
    unsigned status;
    bool proxy_error; /* the proxy's own error page, which may quote the request */
};

enum reading http_read_response(const uint8_t *bytes, size_t size, struct http_response *response);

/* Rewrites a request's head for a proxy, which gets one request for each connection. */
struct buffer http_for_proxy(const struct http_request *request, const char *host,
                             const char *credentials);
/* Makes a CONNECT request. Here and in http_for_proxy, credentials may be null. */
const char *http_connect(const char *host_port, const char *credentials);
