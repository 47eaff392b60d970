#pragma once

#include <stddef.h>

/* Writes text to a descriptor that may be a terminal in raw mode, where each LF needs a CR. */
void write_lines(int fd, const char *bytes, size_t size);
