/* HTTP/1.1 between one client and its server, one exchange at a time. It works on the peers' queues
 * alone: no input or output happens here. */
#pragma once

#include "sandbox/keeper/body.h"
#include "sandbox/keeper/filter.h"

struct session {
    /* The owner sets these, and zeroes the rest. */
    const char *host;
    uint16_t port;
    const struct filter *const *filters;
    void (*log)(const struct session *session, const char *rule, const char *remedy);
    void (*wake)(struct session *session); /* call session_move in a later turn */

    struct peer client, server;
    bool over;         /* close both once their queues are written */
    const char *error; /* what went wrong at the server, or null; static text */

    /* The exchange in progress. Each direction goes through these stages in order. */
    struct direction {
        enum { AT_HEAD, AT_FILTERS, AT_BODY, AT_END } stage;
        struct body body;
        struct bytes head; /* a copy, which the parsed head points into */
    } up, down;
    struct http_request request;
    struct http_response response;
    struct exchange exchange;
    struct bytes texts; /* the exchange's strings */
    void *states[FILTERS_MAX];
    size_t filter;            /* the one to call next */
    size_t held;              /* this session's part of all that is held */
    bool waiting, wants_more; /* what that filter last returned */
    bool sent;                /* the request has gone to the server */
    bool reused;              /* so has an earlier one */
    bool last;                /* the keeper's own answer said that no exchange follows */
    bool spent;               /* the server must get no further request */
    bool tunnel;              /* the server has switched to WebSocket */
};

/* Does what the queues allow. Returns whether anything changed. */
bool session_move(struct session *session);

/* Ends the exchange in progress, and frees the queues. */
void session_close(struct session *session);
