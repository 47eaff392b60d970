/* Answers `why HOST` from inside, and judges a URL that is to be opened on the host. It resolves
 * and judges as for a connection, but does not connect. */
#pragma once

#include "sandbox/control/protocol.h"

/* Takes over the connection, and sends it {"allowed", "rule", "allow"} or {"error"}. For a URL that
 * may be opened, the connection goes back to the supervisor. */
void inquiry_start(const struct control_request *request, int connection);
