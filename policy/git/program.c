#include "policy/git/program.h"

#include <elf.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

/* A wrapper script or a version manager's shim needs files that the warden does not see. */
static bool is_git_itself(const char *path)
{
    char magic[SELFMAG];
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    return str_eq(path_name(path), "git") && fd >= 0 &&
           read(fd, magic, sizeof magic) == sizeof magic && !memcmp(magic, ELFMAG, sizeof magic);
}

const char *git_find_program(const struct host *host, struct links *links)
{
    struct strings folders = str_split(strf("%s:/usr/bin:/bin", host_path(host)), ":");
    vec_each (folder, &folders) {
        const char *path = path_join(host_path_entry(host, *folder), "git");
        if (*path != '/' || !is_program(path))
            continue;
        struct resolved real = links_resolve(links, path);
        if (!real.suspect && !links_writable_root(links, real.path) && is_git_itself(real.path))
            return real.path;
    }
    return NULL;
}
