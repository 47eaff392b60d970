#include "sandbox/keeper/connections.h"

#include <errno.h>

#include "policy/base/message.h"
#include "sandbox/keeper/authority.h"
#include "sandbox/keeper/protocol.h"
#include "sandbox/keeper/session.h"
#include "sandbox/keeper/stream.h"
#include "sandbox/keeper/upstream.h"

/* After ROUNDS, the other connections get their turn. */
enum { ROUNDS = 16, LINGER_MS = 30000, PROGRESS_MS = 500 };

struct diverted {
    struct diversion diversion;
    struct session session;
    struct stream client, server;
    struct timer again, linger, progress;
};

static struct fd_watch channel;

static void tell_broker(struct keeper_report report, const char *text, const char *remedy)
{
    snprintf(report.text, sizeof report.text, "%s", text ? vault_swap_out(text) : "");
    /* Half a line could allow more than the whole. */
    if (remedy && strlen(remedy) < sizeof report.remedy)
        snprintf(report.remedy, sizeof report.remedy, "%s", vault_swap_out(remedy));
    (void)message_send(channel.fd, &report, sizeof report, NULL);
}

static void log_refusal(const struct session *session, const char *rule, const char *remedy)
{
    const struct diverted *self = OWNER(session, struct diverted, session);
    tell_broker((struct keeper_report){self->diversion.id, .kind = REPORT_REFUSAL}, rule, remedy);
}

static const char *trouble(const struct session *session)
{
    if (session->server.distrust)
        return strf("the server's TLS handshake failed: %s", session->server.distrust);
    if (session->client.distrust)
        return strf("the client's TLS handshake with the keeper failed: %s",
                    session->client.distrust);
    return session->error;
}

static struct keeper_report counts(const struct diverted *self, int kind)
{
    return (struct keeper_report){self->diversion.id, kind, .sent = self->client.received,
                                  .received = self->server.received};
}

/* At the end of a run, the broker waits only for uploads that advance. */
static void tell_progress(struct timer *timer)
{
    tell_broker(counts(OWNER(timer, struct diverted, progress), REPORT_PROGRESS), NULL, NULL);
}

static void end(struct diverted *self, const char *error)
{
    session_close(&self->session);
    stream_close(&self->client);
    stream_close(&self->server);
    timer_stop(&self->again);
    timer_stop(&self->linger);
    timer_stop(&self->progress);
    tell_broker(counts(self, REPORT_END), error, NULL);
    free(self);
}

static void linger_over(struct timer *timer)
{
    struct diverted *self = OWNER(timer, struct diverted, linger);
    end(self, trouble(&self->session));
}

/* The client closes first: closing a socket with unread bytes resets it, and loses our last ones.
 * Returns whether nothing is left to do. */
static bool wind_down(struct diverted *self)
{
    struct session *session = &self->session;
    struct peer *client = &session->client, *server = &session->server;
    bytes_drop(&client->in, client->in.count);
    if (!client->out.count)
        stream_shut(&self->client, !server->cut || session->last);
    if (!server->out.count)
        stream_shut(&self->server, true);
    return self->server.shut && self->client.shut && client->ended;
}

static void move_later(struct timer *timer);

static void move(struct diverted *self)
{
    struct session *session = &self->session;
    if (!self->progress.queue)
        timer_start(&self->progress, PROGRESS_MS, tell_progress);
    for (int round = 0; round < ROUNDS; round++) {
        ARENA_SCOPE;
        bool changed = stream_move(&self->client);
        changed |= stream_move(&self->server);
        while (session_move(session))
            changed = true;
        if (session->over && wind_down(self)) {
            end(self, trouble(session));
            return;
        }
        /* Only the server is waited for now, or a client that does not close. */
        if ((session->client.ended || self->client.shut) && !self->linger.queue)
            timer_start(&self->linger, LINGER_MS, linger_over);
        if (!changed)
            return;
    }
    timer_start(&self->again, 0, move_later);
}

static void move_later(struct timer *timer)
{
    move(OWNER(timer, struct diverted, again));
}

static void wake(struct session *session)
{
    timer_start(&OWNER(session, struct diverted, session)->again, 0, move_later);
}

static void client_ready(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    struct diverted *self = OWNER(watch, struct diverted, client.watch);
    stream_wake(&self->client);
    move(self);
}

static void server_ready(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    struct diverted *self = OWNER(watch, struct diverted, server.watch);
    stream_wake(&self->server);
    move(self);
}

static void channel_ready(struct fd_watch *watch, uint32_t events)
{
    (void)events;
    struct diversion diversion = {0};
    struct message_fds fds = {0};
    ssize_t size = message_receive(watch->fd, &diversion, sizeof diversion, &fds);
    if (size == 0 || (size < 0 && errno != EMFILE)) {
        fd_watch_remove(watch); /* the supervisor reports the broker's end */
        return;
    }
    struct diverted *self = xcalloc(1, sizeof *self);
    struct session *session = &self->session;
    self->diversion = diversion;
    self->diversion.name[NAME_ROOM - 1] = '\0';
    const char *name = self->diversion.name;
    *session = (struct session){name, diversion.port, filters, .log = log_refusal, .wake = wake};
    if (fds.count != 2 || !name_valid(name)) {
        message_fds_close(&fds);
        end(self, "the keeper has too many open files");
        return;
    }
    int client = stream_open(&self->client, fds.at[0], authority_serve(name), &session->client,
                             client_ready);
    int server = stream_open(&self->server, fds.at[1], upstream_connect(name), &session->server,
                             server_ready);
    if (client < 0 || server < 0)
        end(self, strf("the keeper cannot start TLS: %s", tls_failure()));
}

int connections_start(int broker)
{
    return fd_watch_add(&channel, broker, EPOLLIN, channel_ready);
}
