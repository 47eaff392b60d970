/* Time for deadlines and delays. */
#pragma once

#include <stdint.h>

/* Milliseconds that only go forward, from no particular start. */
int64_t monotonic_ms(void);

/* Microseconds since 1970. */
uint64_t realtime_us(void);
