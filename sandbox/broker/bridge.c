#include "sandbox/broker/bridge.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/file.h"

/* Pipes count against a quota for the whole user, so they are few, and closed when idle. Without
 * one, and for small messages, bytes are copied. */
enum { PIPES_MAX = 4, PIPE_BYTES = 1 << 20, PIPE_IDLE_MS = 1000 };
enum { COPY_BYTES = INSPECTED_MAX, BULK_BYTES = 1 << 14, ROUNDS = 4, OVERHEAD_SHARE = 8 };

static struct pipe {
    int fds[2];
    bool open, busy;
} pipes[PIPES_MAX];
static struct timer pipe_timer;
static uint8_t scratch[COPY_BYTES];

static void close_pipe(struct pipe *pipe)
{
    close_fd(&pipe->fds[0]);
    close_fd(&pipe->fds[1]);
    pipe->open = false;
}

static void close_idle_pipes(struct timer *timer)
{
    (void)timer;
    array_each (pipe, pipes)
        if (pipe->open && !pipe->busy)
            close_pipe(pipe);
}

static struct pipe *borrow_pipe(void)
{
    array_each (pipe, pipes) {
        if (pipe->busy)
            continue;
        if (!pipe->open) {
            if (pipe2(pipe->fds, O_CLOEXEC | O_NONBLOCK) < 0)
                return NULL;
            fcntl(pipe->fds[0], F_SETPIPE_SZ, PIPE_BYTES);
        }
        pipe->open = pipe->busy = true;
        return pipe;
    }
    return NULL;
}

/* Frees the end's pipe or buffer, and drops the bytes that are still in it. */
static void release(struct end *from)
{
    if (from->pipe) {
        if (from->waiting)
            close_pipe(from->pipe);
        from->pipe->busy = false;
        timer_start(&pipe_timer, PIPE_IDLE_MS, close_idle_pipes);
    }
    free(from->held);
    from->pipe = NULL;
    from->held = NULL;
    from->waiting = from->held_at = 0;
}

static struct end *other(struct end *end)
{
    return end == &end->bridge->inside ? &end->bridge->outside : &end->bridge->inside;
}

static void hold(struct end *from, const void *bytes, size_t size)
{
    from->held = size ? memcpy(xrealloc(NULL, size), bytes, size) : NULL;
    from->waiting = size;
}

/* Updates the end's counters after a write of its bytes to the other socket. */
static size_t written(struct end *from, ssize_t size)
{
    if (size > 0) {
        from->bytes += size;
        return size;
    }
    struct end *to = other(from);
    to->writable = false;
    if (size == 0 || errno != EAGAIN)
        to->broken = to->readable = to->hung_up = from->ended = true;
    return 0;
}

static void flush(struct end *from)
{
    struct end *to = other(from);
    while (from->waiting && to->writable) {
        size_t size =
            written(from, from->pipe ? splice(from->pipe->fds[0], NULL, to->watch.fd, NULL,
                                              from->waiting, SPLICE_F_NONBLOCK | SPLICE_F_MOVE)
                                     : send(to->watch.fd, from->held + from->held_at, from->waiting,
                                            MSG_NOSIGNAL));
        from->waiting -= size;
        from->held_at += size;
    }
    if (!from->waiting || from->ended)
        release(from);
}

/* Handles a read that gave no bytes: would block, end of stream, or an error. */
static void read_nothing(struct end *from, ssize_t size)
{
    from->readable = false;
    if (size < 0 && errno == EAGAIN)
        return;
    from->ended = true;
    from->broken |= size < 0;
    if (!from->broken)
        shutdown(other(from)->watch.fd, SHUT_WR);
}

static size_t allowed(const struct end *from, size_t most)
{
    return from->allowance < most ? from->allowance : most;
}

static void spend(struct end *from, size_t size)
{
    if (from->allowance != UNINSPECTED)
        from->allowance -= size;
    from->bulk = size >= BULK_BYTES;
}

/* How much to splice into a pipe. Only the first pipe may take more than the destination accepts at
 * once; otherwise stalled peers could tie up every pipe. */
static size_t splice_room(const struct end *to)
{
    if (!pipes[0].busy)
        return PIPE_BYTES;
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    getsockopt(to->watch.fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory});
    uint32_t limit = memory[SK_MEMINFO_SNDBUF], queued = memory[SK_MEMINFO_WMEM_QUEUED];
    size_t room = limit > queued ? limit - queued : 0;
    room -= room / OVERHEAD_SHARE;
    return room < PIPE_BYTES ? room : PIPE_BYTES;
}

/* splice returns 0 both at the end of a stream and at an urgent mark, so this returns false there,
 * and recv decides. */
static bool take_by_splice(struct end *from)
{
    size_t room = from->bulk ? splice_room(other(from)) : 0;
    if (room < BULK_BYTES || !(from->pipe = borrow_pipe()))
        return false;
    ssize_t size = splice(from->watch.fd, NULL, from->pipe->fds[1], NULL, allowed(from, room),
                          SPLICE_F_NONBLOCK | SPLICE_F_MOVE);
    if (size > 0) {
        from->waiting = size;
        spend(from, size);
        return true;
    }
    bool settled = size < 0 && (errno != EAGAIN || !from->hung_up);
    if (settled)
        read_nothing(from, size);
    release(from);
    return settled;
}

static void take_by_copy(struct end *from)
{
    size_t room = allowed(from, sizeof scratch);
    ssize_t size = recv(from->watch.fd, scratch, room, 0);
    if (size <= 0) {
        read_nothing(from, size);
        return;
    }
    spend(from, size);
    from->readable = (size_t)size == room || from->hung_up;
    size_t sent = written(from, send(other(from)->watch.fd, scratch, size, MSG_NOSIGNAL));
    hold(from, scratch + sent, size - sent);
}

void bridge_replace(struct end *from, size_t dropped, const void *bytes, size_t size)
{
    hold(from, bytes, size);
    (void)recv(from->watch.fd, scratch, dropped, 0);
}

/* The bytes stay in the socket until they have been judged, so waiting costs no memory. */
static bool inspect(struct end *from)
{
    ssize_t size = recv(from->watch.fd, scratch, sizeof scratch, MSG_PEEK);
    if (size <= 0) {
        read_nothing(from, size);
        return true;
    }
    enum inspection result = from->bridge->inspect(from, scratch, size);
    if (result == INSPECT_MORE)
        from->readable = false;
    return result == INSPECTED ||
           (result == INSPECT_MORE && !from->hung_up && size < (ssize_t)sizeof scratch);
}

/* Moves bytes from this end to the other. Returns false if the inspector refused the stream. */
static bool pump(struct end *from)
{
    for (int round = 0;; round++) {
        flush(from);
        if (from->waiting || from->ended || !from->readable)
            return true;
        if (round == ROUNDS) {
            fd_watch_again(&from->watch);
            return true;
        }
        if (!from->allowance) {
            if (!inspect(from))
                return false;
        } else if (!take_by_splice(from)) {
            take_by_copy(from);
        }
    }
}

static bool is_over(const struct end *end, const struct end *peer)
{
    return end->ended && (end->broken || peer->ended);
}

static void end_ready(struct fd_watch *watch, uint32_t events)
{
    struct end *end = OWNER(watch, struct end, watch), *peer = other(end);
    end->hung_up |= events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI);
    end->readable |= events & (EPOLLIN | EPOLLHUP | EPOLLERR);
    end->writable |= events & (EPOLLOUT | EPOLLHUP | EPOLLERR);
    end->broken |= events & EPOLLERR;
    if (!pump(end) || !pump(peer) || is_over(end, peer) || is_over(peer, end))
        end->bridge->done(end->bridge);
}

void bridge_start(struct bridge *bridge)
{
    struct end *ends[] = {&bridge->inside, &bridge->outside};
    array_each (end, ends) {
        (*end)->bridge = bridge;
        (*end)->watch.ready = end_ready;
        (*end)->writable = true;
        /* The socket's previous handler may have consumed an edge-triggered event. */
        fd_watch_again(&(*end)->watch);
    }
}

void bridge_close(struct bridge *bridge)
{
    struct end *ends[] = {&bridge->inside, &bridge->outside};
    array_each (end, ends) {
        if ((*end)->watch.ready && (bridge->inside.broken || bridge->outside.broken))
            setsockopt((*end)->watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                       sizeof(struct linger));
        release(*end);
        fd_watch_close(&(*end)->watch);
    }
}
