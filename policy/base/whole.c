#include "policy/base/whole.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

int rename_new(int from_dir, const char *from, int to_dir, const char *to)
{
    if (renameat2(from_dir, from, to_dir, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL) /* NFS and 9p lack the flag */
        return -1;
    if (!file_exists(to_dir, to))
        return renameat(from_dir, from, to_dir, to);
    errno = EEXIST;
    return -1;
}

int create_whole(int dir, const char *path, const char *text, mode_t mode)
{
    if (file_exists(dir, path)) {
        errno = EEXIST;
        return fail_errno("cannot create %s", path);
    }
    unsigned long long unique = 0;
    AUTO_CLOSE int parent = open_folder_exact(dir, path_parent(path));
    if (parent < 0 || getrandom(&unique, sizeof unique, GRND_INSECURE) < 0)
        return fail_errno("cannot create %s", path);
    const char *draft = strf("%.200s.new-%llx", path_name(path), unique);
    AUTO_CLOSE int fd = open_exact(parent, draft, O_WRONLY | O_CREAT | O_EXCL, mode);
    if (fd >= 0 && write_all(fd, text, strlen(text)) == 0 &&
        rename_new(parent, draft, parent, path_name(path)) == 0)
        return 0;
    int cause = errno;
    unlinkat(parent, draft, 0);
    errno = cause;
    return fail_errno("cannot write %s", path);
}
