/* The event loop of every process that has one. It sleeps until a descriptor is ready or a timer is
 * due. The caller owns each watch and timer; loop.h is for callers that have only a few. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/queue.h>

/* The structure that a member belongs to. */
#define OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct fd_watch;
typedef void fd_watch_ready(struct fd_watch *watch, uint32_t events);

fd_watch_ready fd_watch_ignore;

/* All zero is unused. */
struct fd_watch {
    int fd;
    uint32_t events;
    fd_watch_ready *ready;
};

/* Every edge of a stream socket. */
#define STREAM_EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET)

/* Calling it again does nothing. */
int events_open(void);
/* Waits no longer than that (-1: without limit). Returns how many descriptors were ready. */
int events_turn(int milliseconds);
/* Milliseconds, as of the start of this turn. */
int64_t events_now(void);

/* These set errno only. No event follows a removal, so the watch may then be freed. */
int fd_watch_add(struct fd_watch *watch, int fd, uint32_t events, fd_watch_ready *ready);
void fd_watch_remove(struct fd_watch *watch);
/* Applies watch->events, and reports the descriptor's state again after the other watches. */
int fd_watch_again(struct fd_watch *watch);

/* The same as add and remove, for a watch that owns its descriptor. A failed open closes it. */
int fd_watch_open(struct fd_watch *watch, int fd, uint32_t events, fd_watch_ready *ready);
void fd_watch_close(struct fd_watch *watch);

/* All zero is stopped. */
struct timer {
    TAILQ_ENTRY(timer) link;
    struct timer_queue *queue;
    int64_t due;
    void (*fire)(struct timer *timer);
};

/* Replaces an earlier start. It takes constant time while a process uses few different delays. */
void timer_start(struct timer *timer, int milliseconds, void (*fire)(struct timer *));
void timer_stop(struct timer *timer);
