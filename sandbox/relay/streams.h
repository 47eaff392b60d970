/* Copies standard input, output and error when they are files or network sockets. */
#pragma once

#include "sandbox/relay/protocol.h"

void streams_start(const struct relay_stream given[3]);

/* After the last process: writes what is left, and gives back the input that was not read. Fails if
 * output was lost. */
int streams_finish(void);
