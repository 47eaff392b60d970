#include "sandbox/events.h"

#include "policy/base/clock.h"
#include "policy/base/file.h"

enum { BATCH = 64, DELAYS_MAX = 16 };

/* Each queue is sorted. Timers of one delay share a queue, so a new one belongs at its end. */
static struct timer_queue {
    TAILQ_HEAD(timers, timer) timers;
    int delay;
} queues[DELAYS_MAX];
static size_t queue_count;

static int poller = -1, batch_size;
static struct epoll_event batch[BATCH];
static int64_t now;

int64_t events_now(void)
{
    return now;
}

int events_open(void)
{
    now = monotonic_ms();
    if (poller < 0)
        poller = epoll_create1(EPOLL_CLOEXEC);
    return poller < 0 ? fail_errno("cannot create an epoll instance") : 0;
}

void fd_watch_ignore(struct fd_watch *watch, uint32_t events)
{
    (void)watch, (void)events;
}

int fd_watch_add(struct fd_watch *watch, int fd, uint32_t events, fd_watch_ready *ready)
{
    if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {watch}}) < 0)
        return -1;
    *watch = (struct fd_watch){fd, events, ready};
    return 0;
}

int fd_watch_again(struct fd_watch *watch)
{
    return epoll_ctl(poller, EPOLL_CTL_MOD, watch->fd,
                     &(struct epoll_event){watch->events, {watch}});
}

void fd_watch_remove(struct fd_watch *watch)
{
    epoll_ctl(poller, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->ready = NULL;
    for (int i = 0; i < batch_size; i++)
        if (batch[i].data.ptr == watch)
            batch[i].data.ptr = NULL;
}

int fd_watch_open(struct fd_watch *watch, int fd, uint32_t events, fd_watch_ready *ready)
{
    if (fd_watch_add(watch, fd, events, ready) == 0)
        return 0;
    close_fd(&fd);
    return -1;
}

void fd_watch_close(struct fd_watch *watch)
{
    if (!watch->ready)
        return;
    /* Closing alone is not enough for a descriptor that another process still holds. */
    fd_watch_remove(watch);
    close_fd(&watch->fd);
}

void timer_stop(struct timer *timer)
{
    if (timer->queue)
        TAILQ_REMOVE(&timer->queue->timers, timer, link);
    timer->queue = NULL;
}

static struct timer_queue *queue_for(int delay)
{
    for (size_t i = 0; i < queue_count; i++)
        if (queues[i].delay == delay)
            return &queues[i];
    if (queue_count < DELAYS_MAX) {
        queues[queue_count].delay = delay;
        TAILQ_INIT(&queues[queue_count].timers);
        queue_count++;
    }
    return &queues[queue_count - 1];
}

void timer_start(struct timer *timer, int milliseconds, void (*fire)(struct timer *))
{
    timer_stop(timer);
    struct timer_queue *queue = queue_for(milliseconds);
    *timer = (struct timer){.queue = queue, .due = monotonic_ms() + milliseconds, .fire = fire};
    struct timer *before = TAILQ_LAST(&queue->timers, timers);
    while (before && before->due > timer->due)
        before = TAILQ_PREV(before, timers, link);
    if (before)
        TAILQ_INSERT_AFTER(&queue->timers, before, timer, link);
    else
        TAILQ_INSERT_HEAD(&queue->timers, timer, link);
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
    struct timer *timer = next_timer();
    if (timer)
        now = monotonic_ms();
    if (timer && (milliseconds < 0 || timer->due - now < milliseconds))
        milliseconds = timer->due > now ? (int)(timer->due - now) : 0;
    batch_size = epoll_pwait(poller, batch, BATCH, milliseconds, NULL);
    now = monotonic_ms();
    for (int i = 0; i < batch_size; i++) {
        struct fd_watch *watch = batch[i].data.ptr;
        if (watch)
            watch->ready(watch, batch[i].events);
    }
    while ((timer = next_timer()) && timer->due <= now) {
        timer_stop(timer);
        timer->fire(timer);
    }
    return batch_size;
}
