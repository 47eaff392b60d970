#include "sandbox/loop.h"

#include <errno.h>
#include <stdint.h>

#include "policy/base/clock.h"
#include "policy/base/error.h"
#include "policy/base/memory.h"

/* A timer has fd -1; a free slot has no handler. */
struct watch {
    int fd;
    short events;
    int64_t due;
    loop_handler *handler;
    void *context;
    uint64_t serial; /* tells a slot from its later reuse within one turn */
};

static struct watch *watches;
static size_t slots;
static uint64_t serial;

static void add(struct watch watch)
{
    size_t i = 0;
    while (i < slots && watches[i].handler)
        i++;
    if (i == slots)
        watches = xrealloc(watches, ++slots * sizeof *watches);
    watch.serial = ++serial;
    watches[i] = watch;
}

void loop_forget(int fd)
{
    for (size_t i = 0; fd >= 0 && i < slots; i++)
        if (watches[i].fd == fd)
            watches[i].handler = NULL;
}

void loop_watch(int fd, short events, loop_handler *handler, void *context)
{
    for (size_t i = 0; i < slots; i++) {
        struct watch *watch = &watches[i];
        if (watch->fd == fd && watch->handler == handler && watch->context == context) {
            watch->events = events;
            return;
        }
    }
    loop_forget(fd);
    if (fd >= 0)
        add((struct watch){.fd = fd, .events = events, .handler = handler, .context = context});
}

void loop_cancel(loop_handler *handler, void *context)
{
    for (size_t i = 0; i < slots; i++)
        if (watches[i].fd < 0 && watches[i].handler == handler && watches[i].context == context)
            watches[i].handler = NULL;
}

void loop_after(int milliseconds, loop_handler *handler, void *context)
{
    loop_cancel(handler, context);
    add((struct watch){
        .fd = -1, .due = monotonic_ms() + milliseconds, .handler = handler, .context = context});
}

int loop_turn(void)
{
    size_t count = slots;
    uint64_t newest = serial;
    AUTO_FREE struct pollfd *polled = xcalloc(count, sizeof *polled);
    int64_t now = monotonic_ms(), wait = -1;
    for (size_t i = 0; i < count; i++) {
        const struct watch *watch = &watches[i];
        polled[i] = (struct pollfd){.fd = watch->handler ? watch->fd : -1, .events = watch->events};
        if (watch->handler && watch->fd < 0 && (wait < 0 || watch->due - now < wait))
            wait = watch->due > now ? watch->due - now : 0;
    }
    if (poll(polled, count, (int)wait) < 0)
        return errno == EINTR ? 0 : fail_errno("cannot wait for events");

    now = monotonic_ms();
    for (size_t i = 0; i < count; i++) {
        struct watch watch = watches[i];
        bool fires = watch.fd < 0 ? watch.due <= now : polled[i].revents != 0;
        if (!watch.handler || watch.serial > newest || !fires)
            continue;
        if (watch.fd < 0)
            watches[i].handler = NULL;
        watch.handler(watch.fd, polled[i].revents, watch.context);
    }
    return 0;
}
