#include "policy/base/tree.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"

enum { DEPTH_MAX = 256 };

static int copy_content(int in, int out, off_t size)
{
    for (off_t at = 0; (at = lseek(in, at, SEEK_DATA)) >= 0;) {
        off_t end = lseek(in, at, SEEK_HOLE);
        if (end < 0 || lseek(out, at, SEEK_SET) < 0)
            return -1;
        while (at < end) {
            ssize_t sent = sendfile(out, in, &at, (size_t)(end - at));
            if (sent == 0)
                return 0;
            if (sent < 0 && errno != EINTR)
                return -1;
        }
    }
    return errno == ENXIO ? ftruncate(out, size) : -1;
}

static int copy_level(int from_dir, const char *from, int to_dir, const char *to, int depth)
{
    struct stat status;
    if (fstatat(from_dir, from, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno("cannot read %s", from);
    if (S_ISLNK(status.st_mode)) {
        const char *target = read_link(from_dir, from);
        if (!target || symlinkat(target, to_dir, to) < 0)
            return fail_errno("cannot copy the link %s", from);
        return 0;
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return 0;
    if (depth > DEPTH_MAX)
        return fail("%s lies more than %d folders deep", from, DEPTH_MAX);

    const int common = O_NOFOLLOW | O_CLOEXEC;
    AUTO_CLOSE int in = openat(from_dir, from, O_RDONLY | O_NONBLOCK | O_NOCTTY | common);
    if (in < 0 || fstat(in, &status) < 0)
        return fail_errno("cannot read %s", from);
    if (S_ISREG(status.st_mode)) {
        AUTO_CLOSE int out = openat(to_dir, to, O_WRONLY | O_CREAT | O_EXCL | common, 0600);
        if (out < 0 || copy_content(in, out, status.st_size) < 0 ||
            fchmod(out, status.st_mode & 0755) < 0)
            return fail_errno("cannot copy %s", from);
        return 0;
    }

    if (mkdirat(to_dir, to, 0700) < 0)
        return fail_errno("cannot create the folder %s", to);
    AUTO_CLOSE int out = openat(to_dir, to, O_RDONLY | O_DIRECTORY | common);
    struct strings names;
    if (out < 0 || list_folder(in, ".", &names) < 0)
        return fail_errno("cannot copy %s", from);
    int result = 0;
    vec_each (name, &names) {
        ARENA_SCOPE;
        if (copy_level(in, *name, out, *name, depth + 1) < 0)
            result = -1;
    }
    if (fchmod(out, (status.st_mode & 0755) | 0700) < 0)
        return fail_errno("cannot set the mode of %s", to);
    return result;
}

int copy_tree(int from_dir, const char *from, int to_dir, const char *to)
{
    return copy_level(from_dir, from, to_dir, to, 0);
}
