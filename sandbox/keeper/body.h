/* A body on its way through. Its chunk framing is taken off and written anew, so the receiver finds
 * its end exactly where the keeper did. Trailers and chunk extensions are dropped. */
#pragma once

#include "sandbox/broker/http.h"
#include "sandbox/keeper/peer.h"

struct body {
    struct http_framing framing; /* FRAMING_NONE: up to the connection's end */
    uint64_t left;               /* of the counted body, or of the chunk */
    bool begun, whole;
};

struct body body_begin(struct http_framing framing);

/* Moves the data that has arrived to a queue, or drops it if that is null. READ_DONE at the body's
 * end, and READ_BAD if it is malformed or breaks off. */
enum reading body_take(struct body *body, struct peer *from, struct bytes *data);

/* Moves data to a queue, in the body's framing. Call it no more once the body was whole. */
void body_put(const struct body *body, struct bytes *data, struct bytes *to);
