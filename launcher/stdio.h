/* Decides what the command gets in place of the caller's standard descriptors. */
#pragma once

#include "sandbox/init/protocol.h"
#include "sandbox/relay/protocol.h"

/* Replaces each descriptor that is the caller's terminal by STDIO_TERMINAL. */
int terminal_prepare(struct inheritance *inherited, struct relay_terminal *terminal);

/* For the other descriptors. A pipe or a connected Unix socket goes in as it is. Anything else is
 * relayed through a pipe: a file could be opened again, with more rights, through /proc/self/fd,
 * and another socket could be pointed at the host's network. */
int streams_prepare(int stdio[3], struct relay_stream streams[3]);
