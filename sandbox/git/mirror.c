#include "sandbox/git/mirror.h"

#include <errno.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"

/* Another program's folder, such as git-annex's, is copied only if it is this small. */
enum { FOREIGN_ENTRIES_MAX = 1000, FOREIGN_BYTES_MAX = 16 << 20, DEPTH_MAX = 64 };

/* Opens a folder, or makes it in place of whatever has that name. */
static int make_folder(int dir, const char *name)
{
    int fd = open_folder_exact(dir, name);
    if (fd >= 0 || remove_tree(dir, name) < 0)
        return fd;
    return make_folders(dir, name, 0777);
}

int mirror_file(int from, const char *name, int to, const char *to_name)
{
    struct stat status;
    AUTO_CLOSE int in = openat(from, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (in < 0 || fstat(in, &status) < 0)
        return fail_errno("cannot read %s", name);
    errno = EINVAL;
    if (!S_ISREG(status.st_mode))
        return fail("%s is not a regular file", name);
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    AUTO_CLOSE int out = remove_tree(to, to_name) < 0 ? -1 : openat(to, to_name, flags, 0600);
    if (out < 0 || copy_content(in, out, status.st_size) < 0 ||
        fchmod(out, (status.st_mode & 0777) | 0600) < 0 ||
        futimens(out, (struct timespec[]){status.st_atim, status.st_mtim}) < 0)
        return fail_errno("cannot copy %s", name);
    return 0;
}

static int put_link(int to, const char *name, const char *target)
{
    if (str_eq(read_link(to, name), target))
        return 0;
    if (remove_tree(to, name) < 0)
        return -1;
    return target && symlinkat(target, to, name) < 0 ? fail_errno("cannot copy %s", name) : 0;
}

static int put_text(int to, const char *name, const char *text)
{
    if (str_eq(read_file_exact(to, name, strlen(text), NULL), text))
        return 0;
    return remove_tree(to, name) < 0 ? -1 : write_file_exact(to, name, text, strlen(text), 0666);
}

struct folders {
    int host, base, inside; /* without a base, `base` is the host's descriptor */
};

/* The names in any of the folders, once each. */
static int names_in(struct folders at, struct strings *names)
{
    const int dirs[] = {at.host, at.inside, at.base};
    struct strings all = {0};
    for (int i = 0; i < (at.base == at.host ? 2 : 3); i++) {
        if (list_folder(dirs[i], ".", names) < 0 && errno != ENOENT)
            return -1;
        strings_extend(&all, *names);
    }
    *names = strings_distinct(all);
    return 0;
}

static int sync_entry(int from, int to, const char *name, int depth);

static int sync_folder(int from, int to, const char *name, int depth)
{
    ARENA_SCOPE;
    AUTO_CLOSE int source = open_folder_exact(from, name);
    if (source < 0)
        return errno == ENOENT ? remove_tree(to, name) : -1;
    AUTO_CLOSE int target = make_folder(to, name);
    struct strings names;
    if (target < 0 || names_in((struct folders){source, source, target}, &names) < 0)
        return -1;
    vec_each (child, &names)
        if (sync_entry(source, target, *child, depth + 1) < 0)
            return -1;
    return 0;
}

/* The host's git may be at work, so any entry may vanish at any step. */
static int sync_entry(int from, int to, const char *name, int depth)
{
    /* A config that is a symlink becomes a file, so that the sandbox can write its own. */
    bool follow = !depth && (str_eq(name, "config") || str_eq(name, "config.worktree"));
    struct stat source, target;
    if (git_file_is_transient(name) || depth > DEPTH_MAX ||
        fstatat(from, name, &source, follow ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return remove_tree(to, name);
    if (S_ISDIR(source.st_mode))
        return sync_folder(from, to, name, depth);
    if (!S_ISREG(source.st_mode))
        return put_link(to, name, read_link(from, name));
    if (fstatat(to, name, &target, AT_SYMLINK_NOFOLLOW) == 0 &&
        target.st_mode == ((source.st_mode & (S_IFMT | 0777)) | 0600) &&
        target.st_size == source.st_size &&
        !memcmp(&target.st_mtim, &source.st_mtim, sizeof source.st_mtim))
        return 0;
    if (mirror_file(from, name, to, name) == 0)
        return 0;
    return errno == ENOENT ? remove_tree(to, name) : -1;
}

struct budget {
    long entries;
    off_t bytes;
};

/* Stops at what is too large to copy, unreadable, or a work tree. */
static int spend_budget(const struct walk_entry *entry, void *context)
{
    struct budget *left = context;
    if (entry->leaving)
        return 0;
    bool readable =
        S_ISLNK(entry->status.st_mode) || faccessat(entry->dir, entry->name, R_OK, AT_EACCESS) == 0;
    return --left->entries < 0 || (left->bytes -= entry->status.st_size) < 0 || !readable ||
                   str_eq(entry->name, ".git")
               ? WALK_STOP
               : 0;
}

/* Where the sandbox sees a file of the host's git folder, read-only. */
static const char *shown_inside(const struct git_private *copy, const char *path)
{
    return strf(INSIDE_HOST_GIT "%s", git_member_path(copy->path, path));
}

const char *mirror_alternates(const struct git_private *copy, const char *member)
{
    return strf("%s/objects\n", shown_inside(copy, member));
}

static int borrow_objects(const struct mirror *mirror, const char *member, int inside)
{
    AUTO_CLOSE int objects = make_folder(inside, "objects");
    AUTO_CLOSE int pack = objects < 0 ? -1 : make_folder(objects, "pack");
    AUTO_CLOSE int info = pack < 0 ? -1 : make_folder(objects, "info");
    return info < 0 ? -1 : put_text(info, "alternates", mirror_alternates(mirror->copy, member));
}

static int link_large_files(int host, int inside, const char *folder, const char *shown, int levels)
{
    ARENA_SCOPE;
    struct strings names;
    AUTO_CLOSE int from = open_folder_exact(host, folder);
    if (from < 0 || list_folder(from, ".", &names) < 0)
        return 0;
    AUTO_CLOSE int to = make_folders(inside, folder, 0777);
    vec_each (name, &names) {
        const char *target = strf("%s/%s/%s", shown, folder, *name);
        if (to < 0 ||
            (levels && link_large_files(from, to, *name, path_parent(target), levels - 1) < 0))
            return -1;
        if (!levels && symlinkat(target, to, *name) < 0 && errno != EEXIST)
            return fail_errno("cannot link to %s", *name);
    }
    return 0;
}

int mirror_large_files(const struct git_private *copy, const char *member, int host, int inside)
{
    return link_large_files(host, inside, GIT_LFS_STORE, shown_inside(copy, member), 2);
}

/* The sandbox's copy is made from the base's, so the two agree even if the host changes. */
static int sync_compared(struct folders at, const char *name)
{
    if (at.base != at.host && sync_entry(at.host, at.base, name, 0) < 0)
        return -1;
    return sync_entry(at.base, at.inside, name, 0);
}

static int sync_stash_log(struct folders at)
{
    const char *folder = path_parent(GIT_STASH_LOG);
    AUTO_CLOSE int from = open_folder_exact(at.inside, folder);
    if (at.base == at.host || from < 0 || !file_exists(from, "stash"))
        return 0;
    AUTO_CLOSE int to = make_folders(at.base, folder, 0777);
    return to < 0 ? -1 : sync_entry(from, to, "stash", 1);
}

static int sync_members(const struct mirror *mirror, struct folders parent, const char *path,
                        bool is_list, int depth);

static int sync_top_entry(const struct mirror *mirror, struct folders at, const char *member,
                          const char *name, int depth)
{
    const char *path = git_member_path(member, name);
    enum git_file kind = git_file_kind(name);
    if (kind == GIT_FILE_INDEX && strings_has(&mirror->copy->hidden, member))
        kind = GIT_FILE_TRANSIENT;
    if (kind == GIT_FILE_COMPARED || kind == GIT_FILE_INDEX)
        return sync_compared(at, name);
    if (kind == GIT_FILE_MEMBERS)
        return mirror->alone ? 0 : sync_members(mirror, at, path, true, depth + 1);
    /* The base needs no other kind of file, and the warden's records there are out of date. */
    if (at.base != at.host && remove_tree(at.base, name) < 0)
        return -1;
    if (kind == GIT_FILE_TRANSIENT)
        return remove_tree(at.inside, name);
    if (kind == GIT_FILE_STORE || (str_eq(name, "locked") && !file_exists(at.host, name)))
        return 0;
    if (strings_has(&mirror->copy->mount_points, path)) {
        AUTO_CLOSE int folder = make_folder(at.inside, name);
        return folder < 0 ? -1 : 0;
    }
    struct budget budget = {FOREIGN_ENTRIES_MAX, FOREIGN_BYTES_MAX};
    if (kind == GIT_FILE_UNKNOWN && walk_tree(at.host, name, spend_budget, &budget))
        return put_link(at.inside, name, shown_inside(mirror->copy, path));
    return sync_entry(at.host, at.inside, name, 0);
}

static int sync_member(const struct mirror *mirror, struct folders at, const char *member,
                       int depth)
{
    struct strings names;
    /* Loose refs first, as git reads them: one that is packed meanwhile is then in packed-refs. */
    if (names_in(at, &names) < 0 || sync_compared(at, "refs") < 0 ||
        sync_compared(at, "packed-refs") < 0)
        return -1;
    vec_each (name, &names)
        if (!str_eq(*name, "refs") && !str_eq(*name, "packed-refs") &&
            sync_top_entry(mirror, at, member, *name, depth) < 0)
            return -1;
    if (!git_member_is_worktree(member)) {
        if (sync_stash_log(at) < 0 ||
            mirror_large_files(mirror->copy, member, at.host, at.inside) < 0)
            return -1;
        return borrow_objects(mirror, member, at.inside);
    }
    if (file_exists(at.host, "locked"))
        return 0;
    return strings_has(&mirror->copy->prunable, member)
               ? remove_tree(at.inside, "locked")
               : put_text(at.inside, "locked", WORKTREE_LOCK_REASON);
}

static int sync_members(const struct mirror *mirror, struct folders parent, const char *path,
                        bool is_list, int depth)
{
    ARENA_SCOPE;
    const char *name = path_name(path);
    bool with_base = parent.base != parent.host;
    AUTO_CLOSE int host = depth > DEPTH_MAX ? -1 : open_folder_exact(parent.host, name);
    if (host < 0)
        return with_base && remove_tree(parent.base, name) < 0 ? -1
                                                               : remove_tree(parent.inside, name);
    AUTO_CLOSE int base = with_base ? make_folder(parent.base, name) : -1;
    AUTO_CLOSE int inside = make_folder(parent.inside, name);
    struct folders at = {host, with_base ? base : host, inside};
    struct strings names;
    if (at.base < 0 || inside < 0)
        return -1;
    if (!is_list && file_exists(host, "HEAD"))
        return sync_member(mirror, at, path, depth);
    if (names_in((struct folders){host, host, with_base ? base : inside}, &names) < 0)
        return -1;
    vec_each (child, &names)
        if (sync_members(mirror, at, path_join(path, *child), false, depth + 1) < 0)
            return -1;
    return 0;
}

int mirror_member(const struct mirror *mirror, const char *member)
{
    ARENA_SCOPE;
    AUTO_CLOSE int host = open_folder_exact(mirror->host, member);
    if (host < 0)
        return -1;
    AUTO_CLOSE int base = mirror->base < 0 ? -1 : make_folders(mirror->base, member, 0777);
    AUTO_CLOSE int inside = make_folders(mirror->inside, member, 0777);
    struct folders at = {host, mirror->base < 0 ? host : base, inside};
    return at.base < 0 || inside < 0 ? -1 : sync_member(mirror, at, member, 0);
}
