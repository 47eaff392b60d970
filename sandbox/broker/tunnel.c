#include "sandbox/broker/tunnel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <sys/socket.h>

#include "policy/base/file.h"
#include "sandbox/broker/journal.h"
#include "sandbox/broker/sockets.h"
#include "sandbox/keeper/upstream.h"

enum { RECORD_BYTES = 1 << 14, ROUNDS = 16, TRUST_MAX = 16 << 20 };

/* Bytes are peeked at, and consumed only once the other side has taken them, so a tunnel needs no
 * buffer of its own. */
struct tunnel {
    struct fd_watch plain, wire;
    SSL *tls;
    const struct proxy *proxy;
    bool sent_all, received_all;
    bool backlog; /* plain text waits for the wire */
};

enum progress { MOVED, BLOCKED, FAILED };

static size_t backlogs;
static uint8_t record[RECORD_BYTES];

int tunnel_start(const struct proxies *proxies)
{
    const char *file = proxies->trust ? proxies->trust : X509_get_default_cert_file();
    const char *authorities = read_file(AT_FDCWD, file, TRUST_MAX, NULL);
    if (!authorities)
        return fail("%s; name the authorities for the https:// proxy in $SSL_CERT_FILE", failure());
    upstream_trust(authorities);
    return OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL) ? 0 : fail("cannot start OpenSSL");
}

static enum progress stalled(const struct tunnel *tunnel, int result)
{
    int error = SSL_get_error(tunnel->tls, result);
    return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? BLOCKED : FAILED;
}

static enum progress move_out(struct tunnel *tunnel)
{
    ssize_t size = tunnel->sent_all ? 0 : recv(tunnel->plain.fd, record, sizeof record, MSG_PEEK);
    backlogs += (size > 0) - tunnel->backlog;
    tunnel->backlog = size > 0;
    if (size < 0)
        return errno == EAGAIN ? BLOCKED : FAILED;
    if (tunnel->sent_all)
        return BLOCKED;
    int result = size ? SSL_write(tunnel->tls, record, (int)size) : SSL_shutdown(tunnel->tls);
    if (result < 0 || (size && !result)) {
        if (stalled(tunnel, result) == BLOCKED)
            return BLOCKED;
        /* The proxy may have answered and closed, so its reply is still passed on. */
        size = 0;
        shutdown(tunnel->plain.fd, SHUT_RD);
    }
    tunnel->sent_all = !size;
    if (size)
        (void)recv(tunnel->plain.fd, record, result, 0);
    return MOVED;
}

static enum progress move_in(struct tunnel *tunnel)
{
    if (tunnel->received_all)
        return BLOCKED;
    int size = SSL_peek(tunnel->tls, record, sizeof record);
    if (size <= 0 && SSL_get_error(tunnel->tls, size) != SSL_ERROR_ZERO_RETURN)
        return stalled(tunnel, size);
    if (size <= 0) {
        tunnel->received_all = true;
        shutdown(tunnel->plain.fd, SHUT_WR);
        return MOVED;
    }
    ssize_t sent = send(tunnel->plain.fd, record, size, MSG_NOSIGNAL);
    if (sent <= 0)
        return errno == EAGAIN ? BLOCKED : FAILED;
    (void)SSL_read(tunnel->tls, record, (int)sent);
    return MOVED;
}

static void end_tunnel(struct tunnel *tunnel)
{
    backlogs -= tunnel->backlog;
    SSL_free(tunnel->tls);
    fd_watch_close(&tunnel->plain);
    fd_watch_close(&tunnel->wire);
    free(tunnel);
}

static enum progress shake_hands(struct tunnel *tunnel)
{
    int result = SSL_do_handshake(tunnel->tls);
    enum progress progress = result == 1 ? MOVED : stalled(tunnel, result);
    if (progress != FAILED)
        return progress;
    const struct proxy *proxy = tunnel->proxy;
    const char *name = host_port_text(proxy->at.host, proxy->at.port);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    long verdict = SSL_get_verify_result(tunnel->tls);
    if (verdict != X509_V_OK)
        journal_problem("the certificate of the proxy %s is not trusted: %s; add its authority to "
                        "the host's trust, or name it in $SSL_CERT_FILE",
                        name, X509_verify_cert_error_string(verdict));
    else
        journal_problem("the proxy %s did not answer in TLS: %s; correct $%s", name,
                        reason ? reason : "it closed the connection", proxy->variable);
    return FAILED;
}

/* abandoned: the connection has closed its end of the pair. */
static void pump(struct tunnel *tunnel, bool abandoned)
{
    for (int round = 0; round < ROUNDS; round++) {
        ERR_clear_error();
        bool ready = !SSL_in_init(tunnel->tls);
        enum progress out = ready ? move_out(tunnel) : shake_hands(tunnel);
        ERR_clear_error();
        enum progress in = ready ? move_in(tunnel) : BLOCKED;
        bool over = tunnel->sent_all && (tunnel->received_all || abandoned);
        if (out == FAILED || in == FAILED || over || (abandoned && !ready && out == BLOCKED)) {
            end_tunnel(tunnel);
            return;
        }
        if (out == BLOCKED && in == BLOCKED)
            return;
    }
    fd_watch_again(&tunnel->plain);
    fd_watch_again(&tunnel->wire);
}

static void plain_ready(struct fd_watch *watch, uint32_t events)
{
    pump(OWNER(watch, struct tunnel, plain), events & EPOLLHUP);
}

static void wire_ready(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    pump(OWNER(watch, struct tunnel, wire), false);
}

int tunnel_wrap(struct fd_watch *watch, const struct proxy *proxy)
{
    int pair[2], wire = watch->fd;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return errno;
    fd_watch_ready *ready = watch->ready;
    fd_watch_remove(watch);
    set_option(wire, SOL_TCP, TCP_NODELAY, 1);
    set_option(wire, SOL_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    set_option(wire, SOL_SOCKET, SO_KEEPALIVE, 1);
    struct tunnel *tunnel = xcalloc(1, sizeof *tunnel);
    tunnel->proxy = proxy;
    /* Each of the three is tried, because a failed one closes its descriptor. */
    int failures = fd_watch_open(&tunnel->wire, wire, STREAM_EVENTS, wire_ready) +
                   fd_watch_open(&tunnel->plain, pair[0], STREAM_EVENTS, plain_ready) +
                   fd_watch_open(watch, pair[1], STREAM_EVENTS, ready);
    if (failures || !(tunnel->tls = upstream_connect(proxy->at.host)) ||
        !SSL_set_fd(tunnel->tls, wire)) {
        end_tunnel(tunnel);
        return ENOMEM;
    }
    return 0;
}

bool tunnel_uploading(void)
{
    return backlogs;
}
