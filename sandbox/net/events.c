#include "sandbox/net/events.h"

#include <assert.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"

enum { BATCH = 64, DELAYS_MAX = 16 };

/* Timers of one delay fall due in the order of their starts. */
static struct timer_queue {
    TAILQ_HEAD(, timer) timers;
    int delay;
} queues[DELAYS_MAX];
static size_t queue_count;

static int poller, batch_size;
static struct epoll_event batch[BATCH];
static int64_t now;

int64_t events_now(void)
{
    return now;
}

int events_open(void)
{
    now = monotonic_ms();
    poller = epoll_create1(EPOLL_CLOEXEC);
    return poller < 0 ? fail_errno("cannot create an epoll instance") : 0;
}

int watch_open(struct watch *watch, int fd, uint32_t events,
               void (*ready)(struct watch *, uint32_t))
{
    if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {watch}}) < 0) {
        close_fd(&fd);
        return -1;
    }
    *watch = (struct watch){fd, events, ready};
    return 0;
}

void watch_again(struct watch *watch)
{
    epoll_ctl(poller, EPOLL_CTL_MOD, watch->fd, &(struct epoll_event){watch->events, {watch}});
}

void watch_close(struct watch *watch)
{
    if (!watch->ready)
        return;
    /* Closing alone is not enough for a descriptor that another process still holds. */
    epoll_ctl(poller, EPOLL_CTL_DEL, watch->fd, NULL);
    close_fd(&watch->fd);
    watch->ready = NULL;
    for (int i = 0; i < batch_size; i++)
        if (batch[i].data.ptr == watch)
            batch[i].data.ptr = NULL;
}

void timer_stop(struct timer *timer)
{
    if (timer->queue)
        TAILQ_REMOVE(&timer->queue->timers, timer, link);
    timer->queue = NULL;
}

void timer_start(struct timer *timer, int milliseconds, void (*fire)(struct timer *))
{
    timer_stop(timer);
    struct timer_queue *queue = queues;
    while (queue < queues + queue_count && queue->delay != milliseconds)
        queue++;
    if (queue == queues + queue_count) {
        assert(queue_count < DELAYS_MAX);
        queue_count++;
        queue->delay = milliseconds;
        TAILQ_INIT(&queue->timers);
    }
    *timer = (struct timer){.queue = queue, .due = now + milliseconds, .fire = fire};
    TAILQ_INSERT_TAIL(&queue->timers, timer, link);
}

static struct timer *next_timer(void)
{
    struct timer *next = NULL;
    for (size_t i = 0; i < queue_count; i++) {
        struct timer *first = TAILQ_FIRST(&queues[i].timers);
        if (first && (!next || first->due < next->due))
            next = first;
    }
    return next;
}

int events_turn(int milliseconds)
{
    ARENA_SCOPE;
    struct timer *timer = next_timer();
    if (timer && (milliseconds < 0 || timer->due - now < milliseconds))
        milliseconds = timer->due > now ? (int)(timer->due - now) : 0;
    batch_size = epoll_pwait(poller, batch, BATCH, milliseconds, NULL);
    now = monotonic_ms();
    for (int i = 0; i < batch_size; i++) {
        struct watch *watch = batch[i].data.ptr;
        if (watch)
            watch->ready(watch, batch[i].events);
    }
    while ((timer = next_timer()) && timer->due <= now) {
        timer_stop(timer);
        timer->fire(timer);
    }
    return batch_size;
}
