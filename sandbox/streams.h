/* Standard input, output and error when they are no terminal. A pipe or a connected Unix socket
 * goes in as it is. Anything else is relayed through a pipe: a file could be opened anew, with more
 * rights, through /proc/self/fd, and another socket could be pointed at the host's network. */
#pragma once

/* Replaces each descriptor of stdio (a negative one stays) by what the command gets. */
int streams_prepare(int stdio[3]);

/* Once init holds the other ends: relays from the event loop. */
void streams_start(void);

/* After the last process: writes what is left, and gives back the input that was not read. Fails if
 * output was lost. */
int streams_finish(void);
