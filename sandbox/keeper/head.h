/* Checks and rewrites the heads of requests and responses. Results live in the arena. */
#pragma once

#include "sandbox/broker/http.h"
#include "sandbox/keeper/filter.h"

const char *cursor_text(struct cursor text);

/* A header's value, with repeats joined by ", "; or null. */
const char *head_value(struct cursor headers, const char *name);

/* Why a request cannot go to the server that the TLS handshake named, or null. */
const char *head_objection(const struct http_request *request, const char *host, uint16_t port);

/* The head for the server, with the real values. A held body is sent with its size. */
const char *head_for_server(const struct http_request *request, const struct exchange *exchange);
/* What head_for_server would find. */
struct authentication head_authentication(const struct http_request *request,
                                          const struct exchange *exchange);

/* The head for the client, without the real values. held is null unless the body was held. */
const char *head_for_client(const struct http_response *response, const struct bytes *held);
