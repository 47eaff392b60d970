#include "sandbox/loop.h"

#include <errno.h>

#include "policy/base/error.h"
#include "policy/base/memory.h"
#include "sandbox/events.h"

/* A timer has fd -1. An entry without a handler is free for reuse. */
static struct entry {
    struct fd_watch watch;
    struct timer timer;
    int fd;
    short events;
    loop_handler *handler;
    void *context;
    struct entry *next;
} * entries;

static int watch_error;

static struct entry *find(int fd, loop_handler *handler, const void *context)
{
    struct entry *entry = entries;
    while (entry && !(entry->handler && entry->fd == fd &&
                      (fd >= 0 || (entry->handler == handler && entry->context == context))))
        entry = entry->next;
    return entry;
}

static struct entry *add(int fd, short events, loop_handler *handler, void *context)
{
    struct entry *entry = entries;
    while (entry && entry->handler)
        entry = entry->next;
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        entry->next = entries;
        entries = entry;
    }
    *entry = (struct entry){
        .fd = fd, .events = events, .handler = handler, .context = context, .next = entry->next};
    return entry;
}

static void release(struct entry *entry)
{
    if (!entry)
        return;
    if (entry->watch.ready)
        fd_watch_remove(&entry->watch);
    timer_stop(&entry->timer);
    entry->handler = NULL;
}

/* epoll's event bits are poll's. */
static void on_ready(struct fd_watch *watch, uint32_t events)
{
    struct entry *entry = OWNER(watch, struct entry, watch);
    entry->handler(entry->fd, (short)events, entry->context);
}

static void on_due(struct timer *timer)
{
    struct entry *entry = OWNER(timer, struct entry, timer), fired = *entry;
    if (entry->fd < 0)
        release(entry);
    else
        timer_start(timer, 0, on_due);
    fired.handler(fired.fd, fired.events, fired.context);
}

void loop_watch(int fd, short events, loop_handler *handler, void *context)
{
    struct entry *entry = fd >= 0 ? find(fd, NULL, NULL) : NULL;
    if (fd < 0 || (entry && entry->events == events && entry->handler == handler &&
                   entry->context == context))
        return;
    release(entry);
    entry = add(fd, events, handler, context);
    if (events_open() == 0 && fd_watch_add(&entry->watch, fd, (uint32_t)events, on_ready) == 0)
        return;
    if (errno == EPERM) /* epoll refuses a regular file, because it is always ready */
        timer_start(&entry->timer, 0, on_due);
    else
        watch_error = errno;
}

void loop_forget(int fd)
{
    if (fd >= 0)
        release(find(fd, NULL, NULL));
}

void loop_after(int milliseconds, loop_handler *handler, void *context)
{
    loop_cancel(handler, context);
    timer_start(&add(-1, 0, handler, context)->timer, milliseconds, on_due);
}

void loop_cancel(loop_handler *handler, void *context)
{
    release(find(-1, handler, context));
}

int loop_turn(void)
{
    errno = watch_error;
    if (watch_error || events_open() < 0)
        return fail_errno("cannot wait for events");
    events_turn(-1);
    return 0;
}
