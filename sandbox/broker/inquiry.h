/* Answers `why HOST` from inside: resolves and judges as for a connection, but does not connect. */
#pragma once

/* Takes over the connection, and sends it {"allowed", "rule", "allow"} or {"error"}. */
void inquiry_start(const char *target, int connection);
