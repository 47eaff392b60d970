/* TCP. A SYN from the sandbox is held back until the broker has dialled its destination, so that
 * connect() succeeds or fails as it would on the host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "policy/base/message.h"

/* Sets errno only. */
int tcp_start(void);

/* Takes over what a BROKER_CALLBACK message carries. */
void tcp_callback(uint16_t port, const struct message_fds *fds);

/* Ends the connections that the policy no longer allows. */
void tcp_judge_again(void);

/* Whether bytes from the sandbox are still undelivered. *sent grows as they are delivered. */
bool tcp_uploading(uint64_t *sent);
/* Ends every connection. Uploads have had so many seconds to finish. */
void tcp_stop(size_t waited);
