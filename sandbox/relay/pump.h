/* Copies from one descriptor to a non-blocking one in the event loop, as fast as that takes it. */
#pragma once

#include <stddef.h>

enum { PUMP_SIZE = 65536 };

struct pump {
    int from, to;
    void (*on_end)(void);                            /* the source ended, or either side failed */
    void (*on_read)(const char *bytes, size_t size); /* may be null */
    size_t start, end;                               /* what was read and is not written yet */
    char bytes[PUMP_SIZE];
};

/* After pump_pause, this continues with the bytes that were pending. */
void pump_start(struct pump *pump, int from, int to, void (*on_end)(void));
void pump_pause(struct pump *pump);
