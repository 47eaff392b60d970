/* What Debian's libraries import from glibc and musl lacks, so that a musl build can run with them.
 * Only the tests link this. Each function is the plain one, without glibc's checks. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

// clang-format off
#define AS(symbol, type, name, ...) type name(__VA_ARGS__) __asm__(#symbol); type name(__VA_ARGS__)
#define CHECKED(type, name, ...) AS(__##name##_chk, type, checked_##name, __VA_ARGS__)
#define FORMATS(call) { va_list list; va_start(list, format); int n = call; va_end(list); return n; }
#define NEVER_CALLED(name) AS(name, void, no_##name, void) { abort(); }
#define UNUSED __attribute__((unused))

CHECKED(int, sprintf, char *to, UNUSED int flag, size_t room, const char *format, ...)
    FORMATS(vsnprintf(to, room < 1 << 30 ? room : 1 << 30, format, list))
CHECKED(int, snprintf, char *to, size_t size, UNUSED int flag, UNUSED size_t room, const char *format, ...)
    FORMATS(vsnprintf(to, size, format, list))
CHECKED(int, asprintf, char **to, UNUSED int flag, const char *format, ...)
    FORMATS(vasprintf(to, format, list))
CHECKED(int, vsnprintf, char *to, size_t size, UNUSED int flag, UNUSED size_t room, const char *format, va_list list)
    { return vsnprintf(to, size, format, list); }
CHECKED(void *, memcpy, void *to, const void *from, size_t size) { return memcpy(to, from, size); }
CHECKED(void *, memset, void *to, int byte, size_t size) { return memset(to, byte, size); }
CHECKED(char *, strcat, char *to, const char *from) { stpcpy(strchr(to, 0), from); return to; }
CHECKED(ssize_t, read, int fd, void *to, size_t size) { return read(fd, to, size); }
CHECKED(long, fdelt, long fd) { return fd / 64; }
AS(fcntl64, long, plain_fcntl, int fd, int command, long argument)
    { return syscall(SYS_fcntl, fd, command, argument); }

NEVER_CALLED(__printf_chk) NEVER_CALLED(__fprintf_chk) NEVER_CALLED(__vfprintf_chk)
NEVER_CALLED(__syslog_chk) NEVER_CALLED(getcontext) NEVER_CALLED(makecontext) NEVER_CALLED(setcontext)
