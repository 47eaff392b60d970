/* Removes what a run wrote from a private git folder: at the end, or if the run has wrecked it. */

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "sandbox/git/mirror.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/stubs.h"
#include "sandbox/warden/git/swap.h"

enum { SMALL_MAX = 1 << 16, DEPTH_MAX = 64, RECHECK_US = 100000 };

/* Fails for anything but a regular file or a folder, or removes it: git would hang on a FIFO. */
static int refuse_special(const struct walk_entry *entry, void *remove)
{
    if (S_ISREG(entry->status.st_mode) || S_ISDIR(entry->status.st_mode))
        return entry->depth > DEPTH_MAX ? -1 : 0;
    return *(bool *)remove ? unlinkat(entry->dir, entry->name, 0) : -1;
}

void reset_remove_special_files(const struct member *member)
{
    const char *const *names =
        member->repo == member ? LIST("logs", "objects") : LIST("logs", "refs", "reftable");
    for (; *names; names++)
        (void)walk_tree(AT_FDCWD, path_join(member->inside.dir, *names), refuse_special,
                        &(bool){true});
}

static bool is_intact(const struct member *repo)
{
    const char *dir = repo->inside.dir;
    const char *head = file_get(dir, "HEAD", SMALL_MAX).at;
    const char *alternates = file_get(dir, "objects/info/alternates", SMALL_MAX).at;
    AUTO_CLOSE int refs = open_exact(AT_FDCWD, path_join(dir, "refs"), O_RDONLY | O_DIRECTORY, 0);
    static const char *const plain[] = {"refs", "packed-refs", "reftable", "shallow"};
    array_each (name, plain)
        if (walk_tree(AT_FDCWD, path_join(dir, *name), refuse_special, &(bool){false}) < 0)
            return false;
    return refs >= 0 && head &&
           (str_after(head, "ref: refs/") || git_is_object_id(str_trim(head))) && alternates &&
           str_after(alternates, mirror_alternates(&repo->carry->copy, repo->name)) &&
           (file_exists(AT_FDCWD, path_join(dir, "config")) ||
            !file_exists(AT_FDCWD, path_join(repo->base.dir, "config"))) &&
           side_has_reftable(&repo->host) == side_has_reftable(&repo->base);
}

/* `git refs migrate` takes HEAD and refs away for a moment. */
bool reset_is_wrecked(const struct member *repo)
{
    return !is_intact(repo) && (repo->carry->last || usleep(RECHECK_US) < 0 || !is_intact(repo));
}

static bool is_newer(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec >= b.tv_nsec;
}

/* Removes a file that changed since that time, and an empty folder. A sandbox cannot set a file's
 * change time. Folders that it closed are opened again. */
static int remove_if_changed(const struct walk_entry *entry, void *since)
{
    mode_t mode = entry->status.st_mode;
    if (entry->depth > DEPTH_MAX ||
        (!S_ISDIR(mode) && is_newer(entry->status.st_ctim, *(struct timespec *)since)))
        return remove_tree(entry->dir, entry->name);
    if (entry->leaving && entry->depth)
        (void)unlinkat(entry->dir, entry->name, AT_REMOVEDIR);
    else if (S_ISDIR(mode) && (mode & 0700) != 0700)
        (void)!fchmodat(entry->dir, entry->name, 0700 | (mode & 0777), 0);
    return 0;
}

/* Moves these entries of a member to PRIVATE_ASIDE, and tells the user. */
static int set_aside(struct carry *carry, const char *member, const char *const *names,
                     const char *why)
{
    const char *folder = strf(PRIVATE_ASIDE "/%jd-%s", (intmax_t)time(NULL),
                              str_eq(member, ".") ? "git" : path_name(member));
    const char *from = git_member_path(path_join(carry->folder, PRIVATE_INSIDE), member);
    AUTO_CLOSE int source = open_folder_exact(AT_FDCWD, from);
    AUTO_CLOSE int target = make_folders(AT_FDCWD, path_join(carry->folder, folder), 0700);
    if (source < 0 || target < 0)
        return -1;
    for (; *names; names++)
        if (renameat(source, *names, target, *names) < 0 && errno != ENOENT)
            return fail_errno("cannot set %s aside", *names);
    note_news(carry, git_member_path(carry->copy.path, member), NULL,
              strf("%s; see %s/%s", why, carry->copy.folder, folder));
    return 0;
}

/* Without the config and the hooks, so that it is safe to run git in what is set aside. */
static int set_commits_aside(struct carry *carry, const char *member)
{
    return set_aside(carry, member,
                     LIST("objects", "refs", "packed-refs", "reftable", "logs", "lfs"),
                     "some of the run's commits could not be carried back, and were set aside");
}

int reset_wrecked(struct member *repo)
{
    struct carry *carry = repo->carry;
    struct strings names = {0};
    (void)!chmod(repo->inside.dir, 0700);
    note_news(carry, member_file(repo, "."), NULL,
              "the sandbox's copy was wrecked, so its latest changes were not carried back. Your "
              "repository is intact");
    reset_remove_special_files(repo);
    /* With a time that never comes, this only reopens the folders. */
    struct timespec never = {.tv_sec = INT64_MAX};
    if (walk_tree(AT_FDCWD, path_join(repo->inside.dir, "objects"), remove_if_changed, &never) <
            0 ||
        objects_salvage(repo) < 0 ||
        (!repo->salvaged && set_commits_aside(carry, repo->name) < 0) ||
        list_folder(AT_FDCWD, repo->inside.dir, &names) < 0)
        return -1;
    vec_each (name, &names)
        if (git_file_kind(*name) != GIT_FILE_MEMBERS && git_file_kind(*name) != GIT_FILE_UNKNOWN &&
            remove_tree(AT_FDCWD, path_join(repo->inside.dir, *name)) < 0)
            return -1;
    return carry->last ? 0 : member_copy_inward(carry, repo->name);
}

/* Work can land beside git's files: in a bare repository, or in a worktree made below .git. */
static int set_foreign_files_aside(struct carry *carry)
{
    const char *inside = path_join(carry->copy.folder, PRIVATE_INSIDE);
    struct strings names, foreign = {0};
    if (list_folder(AT_FDCWD, inside, &names) < 0)
        return -1;
    vec_each (name, &names)
        if (git_file_kind(*name) == GIT_FILE_UNKNOWN &&
            !file_exists(AT_FDCWD, path_join(carry->host, *name)) &&
            (str_eq(carry->copy.path, json_string(carry->job, "workspace")) ||
             file_exists(AT_FDCWD, strf("%s/%s/.git", inside, *name))))
            vec_push(&foreign, *name);
    if (!foreign.count)
        return 0;
    return set_aside(carry, ".", foreign.at,
                     "what the run wrote beside git's own files was set aside");
}

int reset_copy(struct carry *carry, const struct git_stamp *inside)
{
    const char *folder = path_join(carry->copy.folder, PRIVATE_INSIDE);
    vec_each (found, &inside->members) {
        bool salvaged = false;
        vec_each (member, &carry->members)
            salvaged = salvaged || ((*member)->salvaged && str_eq((*member)->name, found->name));
        if (!salvaged && objects_are_private(git_member_path(folder, found->name)) &&
            set_commits_aside(carry, found->name) < 0)
            return -1;
    }
    struct content made = file_get(carry->folder, PRIVATE_MADE, 0);
    if (set_foreign_files_aside(carry) < 0 ||
        file_put(carry->folder, PRIVATE_MADE, (struct content){0}) < 0)
        return -1;
    /* What cannot be removed, such as a tree too deep, must not reach the next run. */
    if (walk_tree(AT_FDCWD, folder, remove_if_changed, &made.status.st_ctim) == 0)
        return 0;
    const char *concealed = path_join(carry->folder, PRIVATE_INSIDE);
    struct strings names;
    return list_folder(AT_FDCWD, concealed, &names) < 0 || !names.count
               ? -1
               : set_aside(carry, ".", names.at, "the sandbox's copy could not be removed");
}
