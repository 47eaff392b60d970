#include "launcher/stages/git/prepare.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/git/mirror.h"

/* Writes in place, because a mounted file must keep its inode. A torn record only costs a
 * comparison. */
static int write_record(int dir, const char *name, const char *text)
{
    AUTO_CLOSE int fd = open_exact(dir, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd >= 0 && write_all(fd, text, strlen(text)) == 0)
        return 0;
    failure_set_errno("cannot write %s", name);
    unlinkat(dir, name, 0);
    return -1;
}

static int copy_from_host(const struct git_private *copy, int folder, struct git_stamps *stamps)
{
    if (unlinkat(folder, PRIVATE_MADE, 0) < 0 && errno != ENOENT)
        return fail_errno("cannot remove " PRIVATE_MADE);
    AUTO_CLOSE int host = open_folder_exact(AT_FDCWD, copy->path);
    AUTO_CLOSE int base = make_folders(folder, PRIVATE_BASE, 0700);
    AUTO_CLOSE int inside = make_folders(folder, PRIVATE_INSIDE, 0700);
    if (host < 0 || base < 0 || inside < 0 ||
        (!file_exists(folder, PRIVATE_REPOSITORY) &&
         write_record(folder, PRIVATE_REPOSITORY, copy->path) < 0) ||
        mirror_member(&(struct mirror){copy, host, base, inside, false}, ".") < 0)
        return -1;
    stamps->inside = git_private_inside_stamp(copy);
    if (write_record(folder, PRIVATE_CARRIED, git_carried_text(stamps)) < 0)
        return -1;
    return write_record(folder, PRIVATE_MADE, git_made_text(copy, stamps));
}

/* An earlier run may have changed its copy of a submodule's .git file. */
static int renew_gitfiles(const struct plan *plan, const struct git_private *copy)
{
    vec_each (tree, &copy->trees) {
        const struct mount *row =
            tree->path ? plan_mount_at(plan, path_join(tree->path, ".git")) : NULL;
        if (!row || !row->private_copy || !row->content ||
            str_eq(read_file_exact(AT_FDCWD, row->source, row->size, NULL), row->content))
            continue;
        (void)!chmod(row->source, 0600);
        if (write_record(AT_FDCWD, row->source, row->content) < 0)
            return -1;
    }
    return 0;
}

int git_prepare(const struct plan *plan, const struct git_private *copy, int users)
{
    ARENA_SCOPE;
    AUTO_CLOSE int folder = make_folders(AT_FDCWD, copy->folder, 0700);
    AUTO_CLOSE int lock = folder < 0 ? -1 : git_private_lock(copy->folder);
    if (lock < 0 || git_private_use(users, copy->folder) < 0)
        return -1;
    struct git_stamps stamps = git_private_stamps(copy, NULL, NULL);
    enum git_private_state state = git_private_state(copy, &stamps);
    bool shared = git_private_in_use(users, copy->folder);
    if (!shared && renew_gitfiles(plan, copy) < 0)
        return -1;
    if (state == GIT_PRIVATE_UNMADE || (state == GIT_PRIVATE_STALE && !shared))
        return copy_from_host(copy, folder, &stamps);
    return state != GIT_PRIVATE_CURRENT;
}

int git_prepare_trial(const struct run *run, const struct git_private *copy)
{
    if (plan_mount_at(run->plan, copy->path)->kind != MOUNT_SCRATCH)
        return 0;
    AUTO_CLOSE int host = open_folder_exact(AT_FDCWD, copy->path);
    AUTO_CLOSE int inside = host < 0 ? -1 : run_open_scratch(run, copy->path);
    return inside < 0 ? -1 : mirror_member(&(struct mirror){copy, host, -1, inside, false}, ".");
}
