#include "sandbox/relay/newlines.h"

#include <termios.h>

#include "policy/base/file.h"

void write_lines(int fd, const char *bytes, size_t size)
{
    struct termios modes;
    bool raw = tcgetattr(fd, &modes) == 0 && !(modes.c_oflag & OPOST);
    for (const char *end; raw && (end = memchr(bytes, '\n', size)); bytes = end + 1) {
        (void)write_all(fd, bytes, (size_t)(end - bytes));
        (void)write_all(fd, "\r\n", 2);
        size -= (size_t)(end + 1 - bytes);
    }
    (void)write_all(fd, bytes, size);
}
