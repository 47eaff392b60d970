/* How the commands read a network log. The broker wrote it, and may have been taken over, so only a
 * confined child parses its JSON. Each text in a record is still hostile. */
#pragma once

#include "policy/net/log.h"

/* As log_read. */
int log_read_confined(int fd, const char *name, struct log_records *records);

/* At most so many denials that were not routine, newest first, one for each target. */
int log_recent_denials(const struct host *host, size_t most, struct log_records *denials);
