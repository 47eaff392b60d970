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

/* Whether something that the sandbox sent is still on its way; sent grows as it leaves. */
bool tcp_uploading(uint64_t *sent);
/* Ends every connection. */
void tcp_stop(void);
