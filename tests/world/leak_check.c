/* Linked into a sanitized supervisor, whose environment cannot carry options. */
#include <sanitizer/lsan_interface.h>
#include <stdio.h>
#include <string.h>

/* The leak check traces the process and reads /proc, so it fails under strace and without a free
 * descriptor. The other checks go on. */
int __lsan_is_turned_off(void)
{
    char status[4096] = "";
    FILE *file = fopen("/proc/self/status", "re");
    size_t size = file ? fread(status, 1, sizeof status - 1, file) : 0;
    if (file)
        fclose(file);
    return !size || !strstr(status, "TracerPid:\t0\n");
}
