/* Parses enough of HTTP/1 to know each request's host and where the next request starts. Anything
 * that two servers might parse differently is READ_BAD. No input or output happens here. */
#pragma once

#include "policy/net/name.h"
#include "sandbox/broker/cursor.h"

struct http_header {
    struct cursor name, value;
};

/* Takes the next header from the headers of a head that was read whole. False after the last. */
bool http_next_header(struct cursor *headers, struct http_header *header);

/* Whether the text is this word, in any case. */
bool http_is(struct cursor text, const char *word);

struct http_request {
    size_t head_size;
    struct cursor method, path, version, headers;
    char host[NAME_ROOM]; /* without its port; empty if there is none */
    uint16_t port;        /* the request line's, or else the Host header's; 0 if there is none */
    uint64_t body_size;
    bool chunked;
    bool upgrade; /* another protocol may follow */
    bool tunnel;  /* CONNECT */
    bool echoes;  /* a proxy would answer with the request itself */
};

enum reading http_read_request(const uint8_t *bytes, size_t size, struct http_request *request);

/* Whether the bytes could start a request with one of the usual methods. */
bool http_usual_start(const uint8_t *bytes, size_t size);

/* What comes before a chunk's data: its size, and the data's. The last chunk has no data, and its
 * trailers count as its head. */
enum reading http_read_chunk_head(const uint8_t *bytes, size_t size, bool first, size_t *head_size,
                                  uint64_t *data_size);
/* The next piece of a chunked body: how many bytes it takes, and whether it is the last. */
enum reading http_read_chunk(const uint8_t *bytes, size_t size, bool first, uint64_t *span,
                             bool *last);

enum { STATUS_LOGIN = 401, STATUS_PROXY_LOGIN = 407 };

struct http_response {
    size_t head_size;
    unsigned status;
    struct cursor status_line, headers;
    bool proxy_error; /* the proxy's own error page, which may quote the request */
};

enum reading http_read_response(const uint8_t *bytes, size_t size, struct http_response *response);

struct http_framing {
    enum { FRAMING_NONE, FRAMING_COUNTED, FRAMING_CHUNKED } kind;
    uint64_t size;
};

/* Checks a response's headers as strictly as a request's, and finds where its body ends. */
bool http_read_framing(const struct http_response *response, struct http_framing *framing);

/* Rewrites a request's head for a proxy, which gets one request for each connection. With a null
 * host, it is for the server itself. */
struct buffer http_for_proxy(const struct http_request *request, const char *host,
                             const char *credentials);
/* Makes a CONNECT request. Here and in http_for_proxy, credentials may be null. */
const char *http_connect(const char *host_port, const char *credentials);
