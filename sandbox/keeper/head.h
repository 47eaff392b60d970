/* Checks and rewrites the heads of requests and responses. Results live in the arena. */
#pragma once

#include "sandbox/broker/http.h"
#include "sandbox/keeper/filter.h"

const char *cursor_text(struct cursor text);

/* In any case, and with an underscore for a hyphen. The list ends with a null. */
bool head_name_is_among(struct cursor name, const char *const *names);

/* A header's value, with repeats joined by ", "; or null. */
const char *head_value(struct cursor headers, const char *name);

/* Why a request cannot go to the server that the TLS handshake named, or null. */
const char *head_objection(const struct http_request *request, const char *host, uint16_t port);

/* Whether the request has a body that a server may leave unread, because its method needs none. */
bool head_has_odd_body(const struct http_request *request);

/* The head for the server, with the real values. A held body is sent with its size. */
const char *head_for_server(const struct http_request *request, const struct exchange *exchange);
/* What head_for_server would find. */
struct authentication head_authentication(const struct http_request *request,
                                          const struct exchange *exchange);

/* The head for the client, without the real values. held is null unless the body was held.
 * With `last`, the head says that the connection ends after this response. */
const char *head_for_client(const struct http_response *response, const struct bytes *held,
                            bool last);
