/* TLS on a non-blocking socket, between the socket and a peer's queues. */
#pragma once

#include <openssl/ssl.h>

#include "sandbox/events.h"
#include "sandbox/keeper/peer.h"

struct stream {
    struct fd_watch watch;
    SSL *ssl;
    struct peer *peer;
    uint64_t received; /* bytes of plaintext */
    bool established, read_blocked, write_blocked, shut;
};

/* TLS 1.2 or later, set up for stream_move; or null. */
SSL_CTX *tls_context(const SSL_METHOD *method);
/* OpenSSL's reason for its latest failure. Static text. */
const char *tls_failure(void);

/* Takes over the socket and the SSL, which may be null, also when it fails. The handler has to call
 * stream_wake. */
int stream_open(struct stream *stream, int fd, SSL *ssl, struct peer *peer, fd_watch_ready *ready);
void stream_wake(struct stream *stream);

/* Goes on with the handshake, writes and reads as far as possible. Returns whether the peer
 * changed. Nothing is written before the handshake has succeeded. */
bool stream_move(struct stream *stream);

/* Ends our direction, and sets `shut` once that is done. Without TLS's closing message, the other
 * end can tell that data is missing.
 */
void stream_shut(struct stream *stream, bool complete);
void stream_close(struct stream *stream);
