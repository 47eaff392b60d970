/* TCP. A SYN from the sandbox is held back until the broker has dialled its destination, so that
 * connect() succeeds or fails as it would on the host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "policy/base/message.h"
#include "policy/net/address.h"

/* Sets errno only. */
int tcp_start(void);

/* Takes over what a BROKER_CALLBACK message carries. */
void tcp_callback(uint16_t port, const struct message_fds *fds);

/* In proxy mode, these take over a connection to the proxy's port, and one to a local port. */
void tcp_serve_proxy(int fd);
void tcp_serve_local(int fd, const struct address *address, uint16_t port);

/* Ends the connections that the policy no longer allows. */
void tcp_judge_again(void);

/* Whether bytes from the sandbox are still undelivered. *sent grows as they are delivered. */
bool tcp_uploading(uint64_t *sent);
/* Ends every connection. Uploads have had so many seconds to finish. */
void tcp_stop(size_t waited);
