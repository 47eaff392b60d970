#include "policy/base/tree.h"

#include <errno.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/whole.h"

enum { DEPTH_MAX = 256 };

static int walk_from(struct walk_entry entry, walk_visitor *visit, void *context)
{
    ARENA_SCOPE;
    if (fstatat(entry.dir, entry.name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : fail_errno("cannot read %s", entry.name);
    if (entry.depth > DEPTH_MAX)
        return fail("%s lies more than %d folders deep", entry.name, DEPTH_MAX);
    int result = visit(&entry, context);
    if (result || !S_ISDIR(entry.status.st_mode))
        return result;
    struct strings names = {0};
    AUTO_CLOSE int dir =
        openat(entry.dir, entry.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if ((dir < 0 || list_folder(dir, ".", &names) < 0) && errno != ENOENT)
        result = fail_errno("cannot list %s", entry.name);
    vec_each (name, &names) {
        int below =
            walk_from((struct walk_entry){dir, *name, .depth = entry.depth + 1}, visit, context);
        if (below == WALK_STOP)
            return WALK_STOP;
        result = below ? below : result;
    }
    entry.leaving = true;
    int last = visit(&entry, context);
    return last ? last : result;
}

int walk_tree(int dir, const char *name, walk_visitor *visit, void *context)
{
    return walk_from((struct walk_entry){.dir = dir, .name = name}, visit, context);
}

int copy_content(int in, int out, off_t size)
{
    for (off_t at = 0; at < size;) {
        if ((at = lseek(in, at, SEEK_DATA)) < 0)
            return errno == ENXIO ? ftruncate(out, size) : -1;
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
    return 0;
}

struct copying {
    const char *top;
    int dirs[DEPTH_MAX + 2]; /* for each depth, the open folder that its entries are copied to */
};

static int copy_entry(const struct walk_entry *entry, void *context)
{
    struct copying *copying = context;
    int *dir = &copying->dirs[entry->depth];
    const char *from = entry->name, *to = entry->depth ? from : copying->top;
    const int common = O_NOFOLLOW | O_CLOEXEC;
    struct stat status = entry->status;
    bool copied = true;
    if (entry->leaving) {
        copied = fchmod(dir[1], (status.st_mode & 0755) | 0700) == 0;
        close_fd(&dir[1]);
    } else if (S_ISDIR(status.st_mode)) {
        copied = mkdirat(*dir, to, 0700) == 0 &&
                 (dir[1] = openat(*dir, to, O_RDONLY | O_DIRECTORY | common)) >= 0;
    } else if (S_ISLNK(status.st_mode)) {
        const char *target = read_link(entry->dir, from);
        copied = target && symlinkat(target, *dir, to) == 0;
    } else if (S_ISREG(status.st_mode)) {
        AUTO_CLOSE int in = openat(entry->dir, from, O_RDONLY | O_NONBLOCK | O_NOCTTY | common);
        if (in < 0 || fstat(in, &status) < 0)
            return fail_errno("cannot read %s", from);
        AUTO_CLOSE int out = openat(*dir, to, O_WRONLY | O_CREAT | O_EXCL | common, 0600);
        copied = out >= 0 && copy_content(in, out, status.st_size) == 0 &&
                 fchmod(out, status.st_mode & 0755) == 0;
        if (!copied && out >= 0)
            unlinkat(*dir, to, 0);
    }
    return copied ? 0 : fail_errno("cannot copy %s", from);
}

int copy_tree(int from_dir, const char *from, int to_dir, const char *to)
{
    const char *draft =
        path_join(path_parent(to), strf("%.200s.claude-sandbox-partial", path_name(to)));
    if (!file_exists(from_dir, from))
        return fail_errno("cannot read %s", from);
    if (remove_tree(to_dir, draft) < 0)
        return -1;
    int result = walk_tree(from_dir, from, copy_entry, &(struct copying){draft, {to_dir}});
    int cause = errno;
    if (file_exists(to_dir, draft) && rename_new(to_dir, draft, to_dir, to) < 0)
        return fail_errno("cannot create %s", to);
    errno = cause;
    return result;
}
