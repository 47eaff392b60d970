#include "sandbox/keeper/stream.h"

#include <openssl/err.h>
#include <sys/socket.h>

enum { RECORD = SSL3_RT_MAX_PLAIN_LENGTH };

SSL_CTX *tls_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return context;
}

const char *tls_failure(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return reason ? reason : "the connection was closed";
}

int stream_open(struct stream *stream, int fd, SSL *ssl, struct peer *peer, fd_watch_ready *ready)
{
    *stream = (struct stream){.ssl = ssl, .peer = peer};
    if (fd_watch_open(&stream->watch, fd, STREAM_EVENTS, ready) < 0)
        return -1;
    /* Records are read and written several at a time: a call for each would halve the speed.
     * OpenSSL's own read-ahead is slower, since it moves all that is buffered for each record. */
    BIO *buffer = ssl ? BIO_new(BIO_f_buffer()) : NULL;
    if (!buffer || BIO_set_buffer_size(buffer, 2L * WINDOW) != 1) {
        BIO_free(buffer);
        return -1;
    }
    BIO_push(buffer, BIO_new_socket(fd, BIO_NOCLOSE));
    SSL_set_bio(ssl, buffer, buffer);
    return BIO_next(buffer) ? 0 : -1;
}

void stream_wake(struct stream *stream)
{
    stream->read_blocked = stream->write_blocked = false;
}

static bool would_block(int error)
{
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

static bool shake_hands(struct stream *stream)
{
    struct peer *peer = stream->peer;
    int result = SSL_do_handshake(stream->ssl);
    stream->established = result == 1;
    stream->read_blocked = result != 1 && would_block(SSL_get_error(stream->ssl, result));
    if (result != 1 && !stream->read_blocked) {
        long verdict = SSL_get_verify_result(stream->ssl);
        peer->distrust =
            verdict == X509_V_OK ? tls_failure() : X509_verify_cert_error_string(verdict);
        peer->ended = peer->cut = peer->deaf = true;
    }
    return !stream->read_blocked;
}

/* Returns whether all that was written has reached the socket, or never will. */
static bool flush(struct stream *stream)
{
    BIO *buffer = SSL_get_wbio(stream->ssl);
    if (BIO_wpending(buffer) && !stream->write_blocked && !stream->peer->deaf &&
        BIO_flush(buffer) != 1 && !(stream->write_blocked = BIO_should_retry(buffer)))
        stream->peer->deaf = true;
    return !BIO_wpending(buffer) || stream->peer->deaf;
}

static bool write_out(struct stream *stream)
{
    struct peer *peer = stream->peer;
    size_t before = peer->out.count, size;
    while (peer->out.count && !peer->deaf && !stream->write_blocked) {
        if (SSL_write_ex(stream->ssl, peer->out.at, peer->out.count, &size))
            bytes_drop(&peer->out, size);
        else if (!(stream->write_blocked = would_block(SSL_get_error(stream->ssl, 0))))
            peer->deaf = true;
    }
    flush(stream);
    if (peer->deaf)
        bytes_drop(&peer->out, peer->out.count);
    return peer->out.count != before;
}

static bool read_in(struct stream *stream)
{
    struct peer *peer = stream->peer;
    bool changed = false;
    while (peer->in.count < WINDOW && !peer->ended && !stream->read_blocked) {
        size_t size;
        if (SSL_read_ex(stream->ssl, bytes_reserve(&peer->in, RECORD), RECORD, &size)) {
            peer->in.count += size;
            stream->received += size;
            changed = true;
            continue;
        }
        int error = SSL_get_error(stream->ssl, 0);
        if (!(stream->read_blocked = would_block(error))) {
            changed = peer->ended = true;
            peer->cut = error != SSL_ERROR_ZERO_RETURN;
        }
    }
    return changed;
}

bool stream_move(struct stream *stream)
{
    /* SSL_get_error looks at a queue that all connections share. */
    ERR_clear_error();
    if (!stream->established && !stream->peer->distrust)
        return !stream->read_blocked && shake_hands(stream);
    bool wrote = write_out(stream);
    ERR_clear_error();
    return read_in(stream) || wrote;
}

void stream_shut(struct stream *stream, bool complete)
{
    if (stream->shut || !flush(stream))
        return;
    if (complete && stream->established && !stream->peer->deaf && !stream->peer->cut &&
        !(SSL_get_shutdown(stream->ssl) & SSL_SENT_SHUTDOWN))
        SSL_shutdown(stream->ssl);
    if (!flush(stream))
        return;
    shutdown(stream->watch.fd, SHUT_WR);
    stream->shut = stream->peer->deaf = true;
}

void stream_close(struct stream *stream)
{
    SSL_free(stream->ssl);
    fd_watch_close(&stream->watch);
}
