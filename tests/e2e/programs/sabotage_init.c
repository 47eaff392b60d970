/* Init's part of sabotage.c. */
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "sandbox/init/confirm.h"
#include "tests/e2e/programs/sabotage.h"

int __wrap_confirm_defences(const struct expectations *expected)
{
    (void)expected;
    return fault("dumpable") ? prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) : 0;
}

long __wrap_syscall(long number, ...)
{
    long a[6];
    TAKE_ARGUMENTS(a, number);
    if (number == SYS_close_range && fault("keep descriptors"))
        return 0;
    return __real_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
