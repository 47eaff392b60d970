/* The broker's event loop. With no timer running it sleeps until a descriptor is ready. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/queue.h>

/* The structure that a member belongs to. */
#define OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* All zero is unused. */
struct watch {
    int fd;
    uint32_t events;
    void (*ready)(struct watch *watch, uint32_t events);
};

/* Every edge of a stream socket. */
#define STREAM_EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET)

int events_open(void);
/* Waits no longer than that (-1: without limit). Returns how many descriptors were ready. */
int events_turn(int milliseconds);
/* Milliseconds, as of the start of this turn. */
int64_t events_now(void);

/* Takes over the descriptor, and closes it on failure. Sets errno only. */
int watch_open(struct watch *watch, int fd, uint32_t events,
               void (*ready)(struct watch *, uint32_t));
/* Reports the descriptor's state once more, after the others have had their turn. */
void watch_again(struct watch *watch);
/* No event follows, so the watch may be freed. */
void watch_close(struct watch *watch);

/* All zero is stopped. */
struct timer {
    TAILQ_ENTRY(timer) link;
    struct timer_queue *queue;
    int64_t due;
    void (*fire)(struct timer *timer);
};

/* Replaces an earlier start. The delay is one of a few constants, which makes this O(1). */
void timer_start(struct timer *timer, int milliseconds, void (*fire)(struct timer *));
void timer_stop(struct timer *timer);
