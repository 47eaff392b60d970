#include "sandbox/child.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/error.h"

struct answer {
    int result;
    char failure[2048];
};

int child_call(int (*work)(void *context), void *context)
{
    struct answer *answer =
        mmap(NULL, sizeof *answer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (answer == MAP_FAILED)
        return fail_errno("cannot start a process");
    pid_t child = fork();
    if (child == 0) {
        answer->result = work(context);
        snprintf(answer->failure, sizeof answer->failure, "%s", failure());
        _exit(0);
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        answer->result = fail_errno("cannot start a process");
    else if (status != 0)
        answer->result = fail("a child process ended with status %d", shell_status(status));
    else
        failure_set("%s", answer->failure);
    int result = answer->result;
    munmap(answer, sizeof *answer);
    return result;
}
