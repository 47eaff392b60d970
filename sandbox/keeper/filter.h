/* A filter sees each request before any of it goes to the server, and may refuse, answer or rewrite
 * it. Filters run in the event loop (sandbox/events.h), so they must not block. The arena is
 * released after each call. */
#pragma once

#include "sandbox/helper/serial.h"
#include "sandbox/keeper/bytes.h"
#include "sandbox/keeper/vault.h"

/* The most that is held of a body. A filter that asks for more makes the request fail. */
enum { HELD_MAX = 1 << 20, FILTERS_MAX = 8 };

/* One request and its response. */
struct exchange {
    const char *host; /* the TLS server name, in its clean form; the Host header agrees with it */
    uint16_t port;
    const char *method;
    const char *target; /* as sent: printable ASCII that starts with a slash, with its query */
    bool upgrade;       /* if the server agrees, no filter sees the rest of the connection */
    /* As in struct authentication, and only during a filter's call. credential is a name, or null.
     */
    bool foreign_key;
    const char *credential;

    /* The start of the request's body, and in a response call all of the response's. It is without
     * chunk framing, but may have a Content-Encoding. A filter may change it once it is whole. */
    struct bytes body;
    bool body_whole;

    bool hold_response; /* set it in the request call to get the response call */
    unsigned status;    /* in the response call */
};

enum step {
    STEP_PASS,     /* on to the next filter, and after the last to the other side */
    STEP_MORE,     /* call again when more of the request's body is held, or it is whole */
    STEP_WAIT,     /* call again after exchange_resume */
    STEP_ANSWERED, /* what exchange_answer and exchange_refuse return */
};

/* *state is the filter's own for this exchange, and starts as null. Any member may be null. */
struct filter {
    enum step (*request)(struct exchange *exchange, void **state);
    /* A held response is asked for without compression, and is read even if the client has left. */
    enum step (*response)(struct exchange *exchange, void **state);
    /* The exchange is over, or its connection is. Called only if *state is not null. */
    void (*end)(struct exchange *exchange, void *state);
};

/* A header of the request as the client sent it, in the arena, or null. Repeats are joined by ", ".
 */
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Keeps a header from the server, and from the filters that follow. Not for those that give the
 * host or the framing. */
void exchange_drop_header(struct exchange *exchange, const char *name);

/* Answers in the server's place. The rest of the request's body is read and dropped. */
enum step exchange_answer(struct exchange *exchange, unsigned status, const char *content_type,
                          const void *body, size_t size);
/* Writes a denial to the run's log. The remedy is a configuration line, or null. */
void exchange_log(const struct exchange *exchange, const char *rule, const char *remedy);
/* Both: a 403 whose text gives the rule and the remedy, in JSON if the request mentions JSON. */
enum step exchange_refuse(struct exchange *exchange, const char *rule, const char *remedy);

/* Ends a STEP_WAIT. The filter is called in a later turn, unless the exchange ends first. */
void exchange_resume(struct exchange *exchange);

/* ---- What filters.c provides ---- */

/* In the order of their calls; ends with a null. */
extern const struct filter *const filters[FILTERS_MAX + 1];

/* Passes keeper_plan's member to the keeper, with any descriptors. Also linked into the supervisor,
 * so it is in filters_layout.c. */
void filters_layout(struct serial *serial, struct filter_plan **plan);

/* Called once, after the vault is filled and before the keeper is confined. logins is the socket to
 * the login warden, or -1. */
int filters_start(const struct filter_plan *plan, int logins);
