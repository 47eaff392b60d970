/* The plaintext that comes from and goes to one end of a connection. */
#pragma once

#include <stdbool.h>

#include "sandbox/keeper/bytes.h"

/* A queue is not added to while it holds this much, so a head has to fit into it. */
enum { WINDOW = 1 << 16 };

struct peer {
    struct bytes in, out;
    bool ended;           /* nothing more will be added to in */
    bool cut;             /* it ended without TLS's closing message */
    bool deaf;            /* what is added to out is dropped */
    const char *distrust; /* why the handshake failed, or null; static text */
};
