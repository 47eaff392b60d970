/* What /usr/local/bin holds under each agent's name. It is static, and it renames every variable,
 * so that LD_PRELOAD, GCONV_PATH and their kind cannot change the code that builds the sandbox. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "policy/base/error.h"
#include "policy/places.h"

int main(int argc, char **argv, char **env)
{
    size_t count = 0, size = 1;
    for (; env[count]; count++)
        size += sizeof CALLER_PREFIX + strlen(env[count]);

    char **renamed = argc > 0 ? calloc(1, (count + 1) * sizeof *renamed + size) : NULL;
    if (renamed) {
        char *next = (char *)(renamed + count + 1);
        for (size_t i = 0; i < count; i++) {
            renamed[i] = next;
            next = stpcpy(stpcpy(next, CALLER_PREFIX), env[i]) + 1;
        }
        execve(SUPERVISOR_PATH, argv, renamed);
    }
    fprintf(stderr, "claude-sandbox: cannot start " SUPERVISOR_PATH ": %s%s\n", strerror(errno),
            errno == ENOENT ? "; install claude-sandbox again" : "");
    free(renamed);
    return EXIT_SANDBOX_FAILED;
}
