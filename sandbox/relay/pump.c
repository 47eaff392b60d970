#include "sandbox/relay/pump.h"

#include <errno.h>
#include <unistd.h>

#include "sandbox/loop.h"

static void step(int fd, short events, void *context);

static void await(struct pump *pump)
{
    if (pump->held) {
        loop_forget(pump->from);
        loop_forget(pump->to);
    } else if (pump->start < pump->end) {
        loop_forget(pump->from);
        loop_watch(pump->to, POLLOUT, step, pump);
    } else {
        loop_forget(pump->to);
        loop_watch(pump->from, POLLIN, step, pump);
    }
}

static void step(int fd, short events, void *context)
{
    (void)fd, (void)events;
    struct pump *pump = context;
    ssize_t moved = 1;
    if (pump->start == pump->end && (moved = read(pump->from, pump->bytes, PUMP_SIZE)) > 0) {
        pump->start = 0;
        pump->end = (size_t)moved;
        if (pump->on_read)
            pump->on_read(pump->bytes, pump->end);
    }
    if (moved > 0 && !pump->held &&
        (moved = write(pump->to, pump->bytes + pump->start, pump->end - pump->start)) > 0)
        pump->start += (size_t)moved;
    if (moved > 0 || (moved < 0 && (errno == EAGAIN || errno == EINTR))) {
        await(pump);
    } else {
        pump_pause(pump);
        pump->on_end();
    }
}

void pump_start(struct pump *pump, int from, int to, void (*on_end)(void))
{
    pump->from = from;
    pump->to = to;
    pump->on_end = on_end;
    pump->running = true;
    await(pump);
}

void pump_hold(struct pump *pump, bool held)
{
    pump->held = held;
    if (pump->running)
        await(pump);
}

void pump_pause(struct pump *pump)
{
    pump->running = false;
    loop_forget(pump->from);
    loop_forget(pump->to);
}
