/* A look-up from the sandbox: judges the name, resolves it, and records the addresses (names.h). */
#pragma once

#include "sandbox/broker/journal.h"
#include "sandbox/broker/packet.h"
#include "sandbox/broker/resolver.h"

struct lookup {
    struct query query; /* the caller sets its question and stream */
    /* Gets the reply for the client, perhaps at once. The look-up may be freed. */
    void (*reply)(struct lookup *lookup, const uint8_t *bytes, size_t size);
    bool unlogged;
    struct visit visit;
};

void lookup_start(struct lookup *lookup);

/* The resolver that the sandbox sees. lookup_serve_stream takes over the connection. */
void lookup_serve_datagram(const struct tuple *tuple, const uint8_t *bytes, size_t size);
void lookup_serve_stream(int fd);
