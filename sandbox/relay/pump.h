/* Copies from one descriptor to a non-blocking one in the event loop, as fast as that takes it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { PUMP_SIZE = 65536 };

struct pump {
    int from, to;
    void (*on_end)(void);                            /* the source ended, or either side failed */
    void (*on_read)(const char *bytes, size_t size); /* may be null */
    size_t start, end;                               /* what was read and is not written yet */
    bool running, held;
    char bytes[PUMP_SIZE];
};

/* After pump_pause, this continues with the bytes that were pending. */
void pump_start(struct pump *pump, int from, int to, void (*on_end)(void));
void pump_pause(struct pump *pump);
/* While a pump is held, its pending bytes may be changed. on_read may hold it. */
void pump_hold(struct pump *pump, bool held);
