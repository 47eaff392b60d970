/* The faults that the lines of /etc/sabotage name, for each sabotaged executable. */
#pragma once

#include <stdarg.h>

#include "policy/base/file.h"

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

static struct strings faults;

__attribute__((constructor)) static void read_faults(void)
{
    const char *text = read_file(AT_FDCWD, "/etc/sabotage", 4096, NULL);
    faults = str_split(text ? text : "", "\n");
}

static bool fault(const char *name)
{
    return strings_has(&faults, name);
}

long __real_syscall(long number, ...);

/* In a wrapper of syscall(): copies its arguments into an array of six longs. */
#define TAKE_ARGUMENTS(array, number)                                                              \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, number);                                                               \
        array_each (argument, array)                                                               \
            *argument = va_arg(arguments, long);                                                   \
        va_end(arguments);                                                                         \
    } while (0)
