/* SHA-256 as 64 hexadecimal digits, in the arena. */
#pragma once

#include <stddef.h>

char *digest_bytes(const void *bytes, size_t size);
char *digest_text(const char *text);

/* Of the whole file, whatever the offset. Null, with a failure, if it is unreadable. */
char *digest_fd(int fd, const char *name);

/* Null for anything but a readable, regular file: a device might never end. */
char *digest_file(const char *path);
