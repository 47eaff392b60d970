#include "sandbox/broker/http.h"

#include <ctype.h>
#include <strings.h>

#include "sandbox/broker/tls.h"

enum { DIGITS_MAX = 15 };

bool http_is(struct cursor text, const char *word)
{
    return text.left == strlen(word) && strncasecmp((const char *)text.at, word, text.left) == 0;
}

/* Moves past the word if the text starts with it, in any case. */
static bool skip(struct cursor *text, const char *word)
{
    struct cursor rest = *text;
    if (!http_is(cursor_take(&rest, strlen(word)), word))
        return false;
    *text = rest;
    return true;
}

static struct cursor take_until(struct cursor *text, const char *stops)
{
    size_t length = 0;
    while (length < text->left && text->at[length] && !strchr(stops, text->at[length]))
        length++;
    return cursor_take(text, length);
}

static struct cursor take_token(struct cursor *text)
{
    size_t length = 0;
    while (length < text->left && text->at[length] &&
           (isalnum(text->at[length]) || strchr("!#$%&'*+-.^_`|~", text->at[length])))
        length++;
    return cursor_take(text, length);
}

static bool take_count(struct cursor *text, unsigned base, uint64_t *count)
{
    size_t digits = 0;
    for (*count = 0; text->left && (base == 16 ? isxdigit(*text->at) : isdigit(*text->at));) {
        int digit = tolower((int)cursor_number(text, 1));
        *count = *count * base + (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
        if (++digits > DIGITS_MAX)
            return false;
    }
    return digits > 0;
}

/* Only CRLF ends a line. */
static enum reading take_line(struct cursor *text, struct cursor *line)
{
    *line = take_until(text, "\r\n");
    if (skip(text, "\r\n"))
        return READ_DONE;
    return !text->left || http_is(*text, "\r") ? READ_MORE : READ_BAD;
}

/* Reads one header. The empty line that ends the head gives an empty name. */
static enum reading take_header(struct cursor *text, struct http_header *header)
{
    struct cursor line;
    enum reading reading = take_line(text, &line);
    *header = (struct http_header){.name = take_token(&line)};
    if (reading != READ_DONE || (!header->name.left && !line.left))
        return reading;
    if (!header->name.left || !skip(&line, ":"))
        return READ_BAD;
    while (skip(&line, " ") || skip(&line, "\t"))
        ;
    while (line.left && isblank(line.at[line.left - 1]))
        line.left--;
    header->value = line;
    return READ_DONE;
}

bool http_next_header(struct cursor *headers, struct http_header *header)
{
    return headers->left && take_header(headers, header) == READ_DONE && header->name.left;
}

static bool read_host(struct cursor text, char name[NAME_ROOM], uint16_t *port)
{
    bool bracket = skip(&text, "[");
    struct cursor host = take_until(&text, bracket ? "]" : ":");
    uint64_t number = 0;
    if ((bracket && !skip(&text, "]")) || (skip(&text, ":") && !take_count(&text, 10, &number)))
        return false;
    *port = number;
    return number <= UINT16_MAX && !text.left && read_server_name(host, name);
}

/* False for a framing header that is malformed, or is not the first. */
static bool note_framing(struct http_header header, struct http_framing *framing)
{
    bool counted = http_is(header.name, "content-length"), first = framing->kind == FRAMING_NONE;
    if (!counted && !http_is(header.name, "transfer-encoding"))
        return true;
    framing->kind = counted ? FRAMING_COUNTED : FRAMING_CHUNKED;
    return first && (counted ? take_count(&header.value, 10, &framing->size) && !header.value.left
                             : http_is(header.value, "chunked"));
}

static enum reading read_headers(struct cursor *text, struct http_request *request)
{
    unsigned hosts = 0;
    struct http_framing framing = {0};
    struct http_header header;
    enum reading reading;
    while ((reading = take_header(text, &header)) == READ_DONE && header.name.left) {
        bool good = http_is(header.name, "host")
                        ? !hosts++ && read_host(header.value, request->host, &request->port)
                        : note_framing(header, &framing);
        request->body_size = framing.size;
        request->chunked = framing.kind == FRAMING_CHUNKED;
        request->upgrade |= http_is(header.name, "upgrade");
        request->echoes |= http_is(header.name, "max-forwards");
        if (!good || (request->chunked && !http_is(request->version, "HTTP/1.1")))
            return READ_BAD;
    }
    return reading;
}

/* A server prefers a host in the request line to the Host header, so the two must agree. */
static enum reading read_target(struct http_request *request)
{
    struct cursor *path = &request->path;
    bool connect = http_is(request->method, "CONNECT");
    if (!connect && (http_is(*path, "*") || (path->left && *path->at == '/')))
        return READ_DONE;
    char host[NAME_ROOM];
    if ((!connect && !skip(path, "http://")) ||
        !read_host(take_until(path, "/?"), host, &request->port) ||
        (*request->host && !str_eq(host, request->host)))
        return READ_BAD;
    memcpy(request->host, host, strlen(host) + 1);
    request->tunnel = connect;
    request->upgrade |= connect;
    return READ_DONE;
}

enum reading http_read_request(const uint8_t *bytes, size_t size, struct http_request *request)
{
    struct cursor text = {bytes, size, false}, line;
    *request = (struct http_request){0};
    while (skip(&text, "\r\n"))
        ;
    enum reading reading = take_line(&text, &line);
    request->method = take_token(&line);
    if (line.left && (!request->method.left || !skip(&line, " ")))
        return READ_OTHER;
    if (reading == READ_MORE)
        return reading;
    if (!memmem(line.at, line.left, " HTTP/", strlen(" HTTP/")))
        return READ_OTHER;
    request->path = take_until(&line, " \t");
    request->echoes = http_is(request->method, "TRACE");
    if (reading != READ_DONE || !skip(&line, " ") ||
        !(http_is(line, "HTTP/1.1") || http_is(line, "HTTP/1.0")))
        return READ_BAD;
    request->version = line;
    request->headers = text;
    if ((reading = read_headers(&text, request)) != READ_DONE)
        return reading;
    request->head_size = size - text.left;
    return read_target(request);
}

bool http_usual_start(const uint8_t *bytes, size_t size)
{
    static const char *const methods[] = {"GET ",   "HEAD ",    "POST ",    "PUT ",  "DELETE ",
                                          "PATCH ", "OPTIONS ", "CONNECT ", "TRACE "};
    array_each (method, methods)
        if (memcmp(bytes, *method, size < strlen(*method) ? size : strlen(*method)) == 0)
            return true;
    return false;
}

enum reading http_read_chunk_head(const uint8_t *bytes, size_t size, bool first, size_t *head_size,
                                  uint64_t *data_size)
{
    struct cursor text = {bytes, size, false}, line = {0};
    enum reading reading = first ? READ_DONE : take_line(&text, &line);
    if (line.left)
        return READ_BAD;
    if (reading != READ_DONE || (reading = take_line(&text, &line)) != READ_DONE)
        return reading;
    if (!take_count(&line, 16, data_size) || (line.left && *line.at != ';'))
        return READ_BAD;
    struct http_header trailer;
    while (!*data_size && (reading = take_header(&text, &trailer)) == READ_DONE &&
           trailer.name.left)
        ;
    *head_size = size - text.left;
    return reading;
}

enum reading http_read_chunk(const uint8_t *bytes, size_t size, bool first, uint64_t *span,
                             bool *last)
{
    size_t head_size = 0;
    uint64_t data_size = 0;
    enum reading reading = http_read_chunk_head(bytes, size, first, &head_size, &data_size);
    *span = head_size + data_size;
    *last = !data_size;
    return reading;
}

enum reading http_read_response(const uint8_t *bytes, size_t size, struct http_response *response)
{
    struct cursor text = {bytes, size, false}, line;
    enum reading reading = take_line(&text, &line);
    struct cursor status_line = line;
    uint64_t status;
    if (reading != READ_DONE)
        return reading;
    if (!(skip(&line, "HTTP/1.1 ") || skip(&line, "HTTP/1.0 ")) ||
        !take_count(&line, 10, &status) || status > 999)
        return READ_BAD;
    *response = (struct http_response){.status = status,
                                       .status_line = status_line,
                                       .headers = text,
                                       .proxy_error = status == STATUS_PROXY_LOGIN};
    while ((reading = take_line(&text, &line)) == READ_DONE && line.left)
        response->proxy_error |= skip(&line, "x-squid-error:");
    response->head_size = size - text.left;
    return reading;
}

bool http_read_framing(const struct http_response *response, struct http_framing *framing)
{
    struct cursor text = response->headers;
    struct http_header header;
    enum reading reading;
    *framing = (struct http_framing){0};
    while ((reading = take_header(&text, &header)) == READ_DONE && header.name.left)
        if (!note_framing(header, framing))
            return false;
    return reading == READ_DONE;
}

static const char *authorization(const char *credentials)
{
    return credentials ? strf("Proxy-Authorization: Basic %s\r\n", credentials) : "";
}

static void add_text(struct buffer *buffer, struct cursor text, const char *after)
{
    buffer_addf(buffer, "%.*s%s", (int)text.left, (const char *)text.at, after);
}

struct buffer http_for_proxy(const struct http_request *request, const char *host,
                             const char *credentials)
{
    static const char *const hop_by_hop[] = {"connection", "keep-alive", "proxy-connection",
                                             "proxy-authorization", "upgrade"};
    struct buffer head = {0};
    struct cursor path = request->path, text = request->headers;
    skip(&path, "/");
    add_text(&head, request->method, host ? strf(" http://%s/", host) : " /");
    add_text(&head, path, " ");
    add_text(&head, request->version, "\r\n");
    for (struct http_header header; http_next_header(&text, &header);) {
        bool passed = true;
        array_each (name, hop_by_hop)
            passed = passed && !http_is(header.name, *name);
        if (passed) {
            add_text(&head, header.name, ": ");
            add_text(&head, header.value, "\r\n");
        }
    }
    buffer_addf(&head, "%sConnection: close\r\n\r\n", authorization(credentials));
    return head;
}

const char *http_connect(const char *host_port, const char *credentials)
{
    return strf("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", host_port, host_port,
                authorization(credentials));
}
