/* The connections that the broker hands over: two TLS streams and a session each. */
#pragma once

/* Serves the diversions that arrive on the channel, and reports on it. Sets errno only. */
int connections_start(int broker);
