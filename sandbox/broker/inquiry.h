/* Answers "would this be allowed?" from inside, by the steps of a connection short of dialling. */
#pragma once

/* Takes over the connection, and sends it {"allowed", "rule", "allow"} or {"error"}. */
void inquiry_start(const char *target, int connection);
