/* rawcall native|x32|i386 NUMBER [ARGUMENT...]: makes that system call, and prints the name of its
 * errno or "ok". An argument that is no number is passed as a string. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long call_i386(long number, const long *args)
{
    long result = -ENOSYS;
#ifdef __x86_64__
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(number), "b"(args[0]), "c"(args[1]), "d"(args[2]), "S"(args[3])
                     : "memory", "r8", "r9", "r10", "r11");
#endif
    errno = (int)-result;
    return (int)result;
}

int main(int argc, char **argv)
{
    long args[7] = {0};
    for (int i = 2; i < argc && i < 9; i++) {
        char *end;
        args[i - 2] = strtol(argv[i], &end, 0);
        if (*end)
            args[i - 2] = (long)argv[i];
    }
    if (argc < 3)
        return 2;
    long number = args[0] | (strcmp(argv[1], "x32") == 0 ? 0x40000000 : 0);
    long result = strcmp(argv[1], "i386") == 0
                      ? call_i386(number, args + 1)
                      : syscall(number, args[1], args[2], args[3], args[4], args[5], args[6]);
    puts(result >= 0 ? "ok" : strerrorname_np(errno));
    return 0;
}
