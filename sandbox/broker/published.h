/* The ports on the host's loopback that lead into the sandbox: callback-port, publish-port and
 * logins. The broker listens on the host, and init supplies the sockets that connect inside. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes over the channel to init. Call it before confining, so that root can take a port below
 * 1024 for the whole run. */
int published_start(int channel);

/* A new TCP socket in the sandbox's network. It may wait for init. Sets errno only. */
int inside_socket(int family);

/* Takes and releases ports, as broker.net and the listeners inside now ask. */
void published_update(void);

/* The rule that lets the host reach this port inside, or null. */
const char *published_why(uint16_t port);

/* Whether the listener on this port of the host's is the broker's own. */
bool published_holds(uint16_t port);
