#include "sandbox/exec.h"

#include <errno.h>
#include <unistd.h>

#include "policy/base/file.h"

int exec_command(const struct strings *argv, const struct strings *env)
{
    const char *name = argv->at[0];
    environ = (char **)env->at;
    execvp(name, (char *const *)argv->at);
    if (errno != ENOENT && errno != ENOTDIR) {
        say("%s: %s", name, strerror(errno));
        return EXIT_NOT_EXECUTABLE;
    }
    /* The kernel gives the same error for a missing interpreter. */
    if (strchr(name, '/') ? is_program(name) : find_program(name, getenv("PATH")) != NULL)
        say("%s: its interpreter is not in the sandbox, or its #! line ends in CRLF", name);
    else
        say("%s: not found in the sandbox", name);
    return EXIT_NOT_FOUND;
}
