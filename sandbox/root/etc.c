/* /etc inside: our own files on top of the host's, which is not changed. Files that only root may
 * read stay unreadable even if root launches the sandbox. */
#include <errno.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/root/builder.h"

enum { NOBODY = 65534, DEPTH_MAX = 32 };

/* An overlay reads its layers with the rights of whoever mounted it, so root mounts it as nobody.
 * The working folder is the new root. */
static int new_overlay(bool as_nobody)
{
    int tree = -1;
    if (as_nobody) {
        setfsgid(NOBODY);
        setfsuid(NOBODY);
    }
    /* An invalid id changes nothing, and is the only way to read the current one. */
    if (!as_nobody ||
        (setfsuid((uid_t)-1) == NOBODY && setfsgid((gid_t)-1) == NOBODY && getgroups(0, NULL) == 0))
        tree =
            tree_new("overlay", LIST("source=claude-sandbox", "lowerdir=etc:/etc"), TREE_READ_ONLY);
    if (as_nobody) {
        setfsuid(getuid());
        setfsgid(getgid());
        /* A change of credentials resets this to the system's default. */
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    }
    return tree;
}

static bool is_private(const struct stat *status)
{
    mode_t needed = S_ISDIR(status->st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    return (status->st_mode & needed) != needed;
}

/* Mounts something unreadable over each private entry below a bound folder. */
static int cover_private(const struct builder *builder, int dir, const char *name, int depth)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (is_private(&status) || depth > DEPTH_MAX)
        return tree_bind(builder->parts, S_ISDIR(status.st_mode) ? "closed-folder" : "closed-file",
                         dir, name, TREE_READ_ONLY);
    if (!S_ISDIR(status.st_mode))
        return 0;
    AUTO_CLOSE int folder = open_folder_exact(dir, name);
    struct strings names;
    if (folder < 0 || list_folder(folder, ".", &names) < 0)
        return -1;
    vec_each (child, &names)
        if (cover_private(builder, folder, *child, depth + 1) < 0)
            return -1;
    return 0;
}

static int bind_entries(const struct builder *builder, int host, int top);

static int bind_entry(const struct builder *builder, int host, int top, const char *name)
{
    bool for_root = builder->plan->host->uid == 0;
    struct stat theirs, ours;
    if (fstatat(host, name, &theirs, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (fstatat(top, name, &ours, AT_SYMLINK_NOFOLLOW) == 0) {
        if (!S_ISDIR(ours.st_mode) || !S_ISDIR(theirs.st_mode) || is_private(&theirs))
            return 0;
        AUTO_CLOSE int from = open_exact(host, name, O_PATH, 0),
                       to = open_exact(top, name, O_PATH, 0);
        return from < 0 || to < 0 ? -1 : bind_entries(builder, from, to);
    }
    if (S_ISLNK(theirs.st_mode)) {
        const char *target = read_link(host, name);
        return target ? symlinkat(target, top, name) : -1;
    }
    if ((S_ISDIR(theirs.st_mode) ? mkdirat(top, name, 0) : mknodat(top, name, S_IFREG, 0)) < 0)
        return -1;
    if (for_root && is_private(&theirs))
        return 0;
    if (tree_bind(host, name, top, name, TREE_READ_ONLY) < 0)
        return -1;
    return for_root ? cover_private(builder, top, name, 0) : 0;
}

static int bind_entries(const struct builder *builder, int host, int top)
{
    struct strings names;
    if (list_folder(host, ".", &names) < 0)
        return -1;
    vec_each (name, &names)
        if (bind_entry(builder, host, top, *name) < 0)
            return -1;
    return 0;
}

int etc_merge(const struct builder *builder, int top)
{
    AUTO_CLOSE int overlay = new_overlay(builder->plan->host->uid == 0);
    if (overlay >= 0)
        return tree_attach(overlay, top, "");

    /* The kernel refuses an overlay of a folder with mounts in it, as a container's /etc is. One
     * mount for each entry gives the same view, more slowly. */
    AUTO_CLOSE int host = open("/etc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (host < 0 || mkdirat(builder->parts, "closed-folder", 0) < 0 ||
        mknodat(builder->parts, "closed-file", S_IFREG, 0) < 0 ||
        tree_bind(top, "", top, "", 0) < 0)
        return -1;
    AUTO_CLOSE int mounted = open_exact(builder->root, "etc", O_PATH, 0);
    if (mounted < 0 || bind_entries(builder, host, mounted) < 0)
        return -1;
    return tree_set(mounted, "", TREE_READ_ONLY, 0, false);
}
