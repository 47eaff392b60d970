/* Usage: confined HELPER CALL-NUMBER [ARGUMENT...], or: confined warden PROGRAM [ARGUMENT...]
 * Confines itself as that helper does, and then makes the call or runs the program. */
#include <unistd.h>

#include "policy/base/text.h"
#include "sandbox/helper/confine.h"

int main(int argc, char **argv)
{
    static const char *const names[HELPER_KINDS] = {
        [HELPER_INIT] = "init",       [HELPER_RELAY] = "relay",   [HELPER_BROKER] = "broker",
        [HELPER_CONTROL] = "control", [HELPER_KEEPER] = "keeper", [HELPER_WARDEN] = "warden",
        [HELPER_WATCHER] = "watcher", [HELPER_READER] = "log",
    };
    long call[4] = {0};
    for (int i = 2; i < argc && i < 6; i++)
        call[i - 2] = strtol(argv[i], NULL, 0);
    for (enum helper_kind kind = 0; argc > 2 && kind < HELPER_KINDS; kind++) {
        if (!str_eq(argv[1], names[kind]))
            continue;
        if (confine(kind) < 0)
            _exit(complain(EXIT_COULD_NOT_RUN));
        if (argv[2][0] == '/')
            _exit(execv(argv[2], argv + 2));
        syscall(call[0], call[1], call[2], call[3]);
        _exit(EXIT_GOOD);
    }
    _exit(EXIT_COULD_NOT_RUN);
}
