/* Moves bytes both ways between two TCP sockets, and passes on half-closes and resets. An idle
 * bridge holds no buffer, and one whose peer has stalled holds one at most. */
#pragma once

#include "sandbox/events.h"

#define UNINSPECTED UINT64_MAX
/* The inspector sees so many bytes at most. If it asks for more, the bridge ends. */
enum { INSPECTED_MAX = 1 << 16 };

/* A socket, and the stream that comes from it. */
struct end {
    struct fd_watch watch;
    struct bridge *bridge;
    uint64_t allowance; /* how much may pass before the next inspection */
    uint64_t bytes;     /* how much has been passed on */
    bool readable, writable;
    bool hung_up; /* a short read does not prove that all has been read */
    bool ended;   /* all of the stream has been passed on, or cannot be */
    bool broken;
    bool bulk;
    /* What has been read but not yet passed on is in one of these. */
    struct pipe *pipe;
    uint8_t *held;
    size_t waiting, held_at;
};

enum inspection {
    INSPECTED,       /* there is an allowance now, or bridge_replace was called */
    INSPECT_MORE,    /* ask again when more has arrived */
    INSPECT_REFUSED, /* end the bridge */
};

struct bridge {
    struct end inside, outside;
    /* Sees the unread start of a stream that has no allowance. */
    enum inspection (*inspect)(struct end *from, const uint8_t *bytes, size_t size);
    /* Both streams are over. Call bridge_close. */
    void (*done)(struct bridge *bridge);
};

/* Both sockets must be connected, and watched for STREAM_EVENTS. This replaces their handlers. */
void bridge_start(struct bridge *bridge);

/* Drops so many of the bytes that inspect was shown, and passes these on in their place. */
void bridge_replace(struct end *from, size_t dropped, const void *bytes, size_t size);

/* Closes both sockets, with a RST if one of the streams broke off. */
void bridge_close(struct bridge *bridge);
