/* What /usr/local/bin holds under each agent's name. It is static, and it renames every variable,
 * so that LD_PRELOAD, GCONV_PATH and their kind cannot change the code that builds the sandbox. It
 * has no libc, whose start-up reads variables too and would take longer than all of this. */
#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "policy/base/error.h"
#include "policy/places.h"

#define CANNOT_START "claude-sandbox: cannot start " SUPERVISOR_PATH

#if defined(__x86_64__)
__asm__(".text\n.globl _start\n_start: mov %rsp, %rdi; call shim_main");

static long call(long number, long a, long b, long c)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}
#elif defined(__aarch64__)
__asm__(".text\n.globl _start\n_start: mov x0, sp; bl shim_main");

static long call(long number, long a, long b, long c)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
}
#else
#error "only x86-64 and arm64 are supported"
#endif

static size_t length(const char *text)
{
    size_t size = 0;
    while (text[size])
        size++;
    return size;
}

/* Returns where the final NUL is. */
static char *append(char *to, const char *text)
{
    while ((*to = *text++))
        to++;
    return to;
}

/* The kernel's stack: argc, the arguments, a null, the variables, a null. */
_Noreturn void shim_main(long *stack) __attribute__((used));
_Noreturn void shim_main(long *stack)
{
    char **argv = (char **)(stack + 1), **env = argv + stack[0] + 1;
    size_t count = 0, size = 1;
    for (; env[count]; count++)
        size += sizeof CALLER_PREFIX + length(env[count]);

    /* The kernel lets the variables fill only a quarter of the stack. */
    char **renamed = __builtin_alloca((count + 1) * sizeof *renamed + size);
    char *next = (char *)(renamed + count + 1);
    for (size_t i = 0; i < count; i++) {
        renamed[i] = next;
        next = append(append(next, CALLER_PREFIX), env[i]) + 1;
    }
    renamed[count] = NULL;

    long error = -call(SYS_execve, (long)SUPERVISOR_PATH, (long)argv, (long)renamed);
    const char *message = error == ENOENT   ? CANNOT_START ": it is missing; install it again\n"
                          : error == EACCES ? CANNOT_START ": permission denied\n"
                          : error == E2BIG  ? CANNOT_START ": too many arguments or variables\n"
                                            : CANNOT_START ": it is damaged, or memory is short\n";
    call(SYS_write, 2, (long)message, (long)length(message));
    for (;;)
        call(SYS_exit_group, EXIT_SANDBOX_FAILED, 0, 0);
}
