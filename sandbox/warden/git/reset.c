#include "sandbox/warden/git/reset.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/git/mirror.h"
#include "sandbox/warden/git/files.h"
#include "sandbox/warden/git/members.h"
#include "sandbox/warden/git/notes.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/view.h"

enum { SMALL_MAX = 1 << 16, DEPTH_MAX = 64, SECOND_LOOK_US = 100000 };

/* Whether there are only regular files and folders. Git would wait for ever on a FIFO. */
static bool is_plain(int dir, const char *name, bool remove_others, int depth)
{
    ARENA_SCOPE;
    struct stat status;
    struct strings names = {0};
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISREG(status.st_mode))
        return true;
    if (!S_ISDIR(status.st_mode))
        return remove_others && unlinkat(dir, name, 0) == 0;
    AUTO_CLOSE int folder = open_folder_exact(dir, name);
    bool plain = depth < DEPTH_MAX && (list_folder(folder, ".", &names) == 0 || errno == ENOENT);
    vec_each (child, &names)
        plain = is_plain(folder, *child, remove_others, depth + 1) && plain;
    return plain;
}

void reset_remove_special_files(const struct member *member)
{
    const char *const *names =
        member->repo == member ? LIST("logs", "objects") : LIST("logs", "refs", "reftable");
    for (; *names; names++)
        (void)is_plain(AT_FDCWD, path_join(member->inside.dir, *names), true, 0);
}

static bool is_whole(const struct member *repo)
{
    const char *dir = repo->inside.dir;
    const char *head = file_get(dir, "HEAD", SMALL_MAX).at;
    const char *alternates = file_get(dir, "objects/info/alternates", SMALL_MAX).at;
    AUTO_CLOSE int refs = open_exact(AT_FDCWD, path_join(dir, "refs"), O_RDONLY | O_DIRECTORY, 0);
    static const char *const plain[] = {"refs", "packed-refs", "reftable", "shallow"};
    array_each (name, plain)
        if (!is_plain(AT_FDCWD, path_join(dir, *name), false, 0))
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
    return !is_whole(repo) && (repo->carry->last || usleep(SECOND_LOOK_US) < 0 || !is_whole(repo));
}

static bool is_newer(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec >= b.tv_nsec;
}

/* Removes what has changed since a time; a sandbox cannot set a file's change time. */
static int scrub(int dir, const char *name, struct timespec since, int depth)
{
    ARENA_SCOPE;
    struct stat status;
    struct strings names;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (!S_ISDIR(status.st_mode) || depth > DEPTH_MAX)
        return depth > DEPTH_MAX || is_newer(status.st_ctim, since) ? remove_tree(dir, name) : 0;
    if ((status.st_mode & 0700) != 0700)
        (void)!fchmodat(dir, name, 0700 | (status.st_mode & 0777), 0);
    AUTO_CLOSE int folder = open_folder_exact(dir, name);
    if (folder < 0 || list_folder(folder, ".", &names) < 0)
        return -1;
    vec_each (child, &names)
        if (scrub(folder, *child, since, depth + 1) < 0)
            return -1;
    if (depth)
        (void)unlinkat(dir, name, AT_REMOVEDIR);
    return 0;
}

/* Never the config or the hooks, so that git can be run in what is set aside. */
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
    notes_add(carry, (struct note){git_member_path(carry->copy.path, member), .lasting = true,
                                   .text = strf("%s; see %s/%s", why, carry->copy.folder, folder)});
    return 0;
}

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
    notes_add(carry, (struct note){
                         member_file(repo, "."), .lasting = true,
                         .text = "the sandbox's copy was wrecked, so its latest changes were not "
                                 "carried back. Your repository is intact"});
    reset_remove_special_files(repo);
    if (scrub(AT_FDCWD, path_join(repo->inside.dir, "objects"),
              (struct timespec){.tv_sec = INT64_MAX}, 0) < 0 ||
        objects_salvage(repo) < 0 || (!repo->swept && set_commits_aside(carry, repo->name) < 0) ||
        list_folder(AT_FDCWD, repo->inside.dir, &names) < 0)
        return -1;
    vec_each (name, &names)
        if (git_file_kind(*name) != GIT_FILE_MEMBERS && git_file_kind(*name) != GIT_FILE_UNKNOWN &&
            remove_tree(AT_FDCWD, path_join(repo->inside.dir, *name)) < 0)
            return -1;
    return carry->last ? 0 : member_copy_inward(carry, repo->name);
}

/* Work can land beside git's files: in a bare repository, or in a worktree made below .git. */
static int set_strangers_aside(struct carry *carry)
{
    const char *inside = path_join(carry->copy.folder, PRIVATE_INSIDE);
    struct strings names, strangers = {0};
    if (list_folder(AT_FDCWD, inside, &names) < 0)
        return -1;
    vec_each (name, &names)
        if (git_file_kind(*name) == GIT_FILE_UNKNOWN &&
            !file_exists(AT_FDCWD, path_join(carry->host, *name)) &&
            (str_eq(carry->copy.path, json_string(carry->job, "workspace")) ||
             file_exists(AT_FDCWD, strf("%s/%s/.git", inside, *name))))
            vec_push(&strangers, *name);
    if (!strangers.count)
        return 0;
    return set_aside(carry, ".", strangers.at,
                     "what the run wrote beside git's own files was set aside");
}

int reset_copy(struct carry *carry, const struct git_stamp *inside)
{
    const char *folder = path_join(carry->copy.folder, PRIVATE_INSIDE);
    vec_each (found, &inside->members) {
        bool swept = false;
        vec_each (member, &carry->members)
            swept = swept || ((*member)->swept && str_eq((*member)->name, found->name));
        if (!swept && objects_are_private(git_member_path(folder, found->name)) &&
            set_commits_aside(carry, found->name) < 0)
            return -1;
    }
    struct content made = file_get(carry->folder, PRIVATE_MADE, 0);
    if (set_strangers_aside(carry) < 0 ||
        file_put(carry->folder, PRIVATE_MADE, (struct content){0}) < 0)
        return -1;
    /* What cannot be removed, such as a tree too deep, must not reach the next run. */
    if (scrub(AT_FDCWD, folder, made.status.st_ctim, 0) == 0)
        return 0;
    const char *concealed = path_join(carry->folder, PRIVATE_INSIDE);
    struct strings names;
    return list_folder(AT_FDCWD, concealed, &names) < 0 || !names.count
               ? -1
               : set_aside(carry, ".", names.at, "the sandbox's copy could not be removed");
}
