#include "policy/plan/sockets.h"

#include <stdio.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/remote.h"

enum { SOCKET_LIST_MAX = 64 << 20 };

struct strings bound_sockets(void)
{
    const char *text = read_file(AT_FDCWD, "/proc/net/unix", SOCKET_LIST_MAX, NULL);
    struct strings lines = str_split(text ? text : "", "\n"), names = {0};
    vec_each (line, &lines) {
        /* Seven columns, then the name if there is one. The first line is the heading. */
        int start = 0;
        (void)sscanf(*line, "%*s %*s %*s %*s %*s %*s %*s %n", &start);
        if (line != lines.at && start && (*line)[start] && (*line)[start] != '@')
            strings_add_once(&names, *line + start);
    }
    return names;
}

struct strings plan_shown_sockets(const struct plan *plan)
{
    struct strings names = bound_sockets(), shown = {0};
    struct strings dead = paths_unanswering(&names, NULL);
    vec_each (name, &names) {
        const char *real =
            **name == '/' && !strings_has(&dead, *name) ? canonical_path(*name) : NULL;
        struct stat status;
        if (real && str_eq(plan_host_path(plan, real), real) && lstat(real, &status) == 0 &&
            S_ISSOCK(status.st_mode))
            vec_push(&shown, real);
    }
    return shown;
}
