#include "policy/git/folder.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

enum { DEPTH_MAX = 64, ENTRIES_MAX = 1000000 };

static const struct {
    enum git_file kind;
    const char *const *patterns;
} files[] = {
    {GIT_FILE_COMPARED,
     LIST("HEAD", "config", "refs", "hooks", "info", "packed-refs", "reftable", "config.worktree",
          "shallow", "commondir", "gitdir", "*_HEAD", "AUTO_MERGE", "MERGE_MSG", "MERGE_MODE",
          "MERGE_AUTOSTASH", "SQUASH_MSG", "BISECT_*", "rebase-merge", "rebase-apply",
          "sequencer")},
    {GIT_FILE_INDEX, LIST("index", "sharedindex.*")},
    {GIT_FILE_STORE, LIST("objects", "lfs")},
    {GIT_FILE_MEMBERS, LIST("worktrees", "modules")},
    {GIT_FILE_LOCAL, LIST("logs", "description", "*_EDITMSG", "EDIT_DESCRIPTION", "MERGE_RR",
                          "rr-cache", "branches", "lost-found", "gitk.cache", "locked")},
    {GIT_FILE_TRANSIENT, LIST("gc.pid", "gc.log", "packed-refs.new", "fsmonitor--daemon*")},
};

bool git_file_is_transient(const char *name)
{
    return str_ends(name, ".lock") ||
           (str_after(name, "claude-sandbox-") && str_ends(name, ".tmp"));
}

enum git_file git_file_kind(const char *name)
{
    if (git_file_is_transient(name))
        return GIT_FILE_TRANSIENT;
    array_each (row, files)
        if (str_matches_any(name, row->patterns, 0))
            return row->kind;
    return GIT_FILE_UNKNOWN;
}

bool git_member_is_worktree(const char *name)
{
    return str_eq(path_name(path_parent(name)), "worktrees");
}

const char *git_member_path(const char *folder, const char *name)
{
    return str_eq(name, ".") ? folder : str_eq(folder, ".") ? name : path_join(folder, name);
}

struct walk {
    const char *top;
    const struct git_stamp_options *options;
    struct git_stamp stamp;
    size_t entries;
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    while (*text)
        hash = mix(hash, (unsigned char)*text++);
    return hash;
}

static uint64_t stamp_file(int dir, const char *name)
{
    struct stat status;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    const uint64_t parts[] = {status.st_ino,
                              status.st_mode,
                              (uint64_t)status.st_size,
                              (uint64_t)status.st_mtim.tv_nsec,
                              (uint64_t)status.st_ctim.tv_sec,
                              (uint64_t)status.st_ctim.tv_nsec};
    uint64_t hash = mix_text(1, name);
    array_each (part, parts)
        hash = mix(hash, *part);
    return hash;
}

static void close_listing(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}
#define AUTO_LISTING CLEANUP(close_listing)

/* The path is the folder's, relative to the top. */
static DIR *open_listing(struct walk *walk, int parent, const char *name, const char *path,
                         int depth)
{
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    AUTO_CLOSE int fd = depth > DEPTH_MAX ? -1 : openat(parent, name, flags);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return NULL;
    take_fd(&fd);
    if (walk->options->visit)
        walk->options->visit(git_member_path(walk->top, path), walk->options->context);
    return listing;
}

static const struct dirent *next_entry(struct walk *walk, DIR *listing)
{
    for (const struct dirent *entry; walk->entries++ < ENTRIES_MAX && (entry = readdir(listing));)
        if (!str_eq(entry->d_name, ".") && !str_eq(entry->d_name, "..") &&
            !git_file_is_transient(entry->d_name))
            return entry;
    return NULL;
}

/* A sum, since listings have no order. A folder's own times are left out: locks change them. */
static uint64_t stamp_tree(struct walk *walk, int dir, const struct dirent *entry,
                           const char *parent, int depth)
{
    if (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
        return stamp_file(dir, entry->d_name);
    const char *path = git_member_path(parent, entry->d_name);
    AUTO_LISTING DIR *listing = open_listing(walk, dir, entry->d_name, path, depth);
    if (!listing)
        return stamp_file(dir, entry->d_name);
    uint64_t sum = 1;
    for (const struct dirent *child; (child = next_entry(walk, listing));)
        sum += stamp_tree(walk, dirfd(listing), child, path, depth + 1);
    return mix_text(sum, entry->d_name);
}

static uint64_t stamp_below(struct walk *walk, int dir, const char *member, const char *path)
{
    AUTO_CLOSE int parent = open_folder_exact(dir, path_parent(path));
    if (parent >= 0 && walk->options->visit)
        walk->options->visit(path_join(git_member_path(walk->top, member), path_parent(path)),
                             walk->options->context);
    return parent < 0 ? 0 : stamp_file(parent, path_name(path));
}

static void stamp_members(struct walk *walk, int parent, const char *name, const char *path,
                          bool is_list, int depth);

static void stamp_member(struct walk *walk, DIR *listing, const char *name, int depth)
{
    int dir = dirfd(listing);
    struct git_member member = {.name = name};
    for (const struct dirent *entry; (entry = next_entry(walk, listing));) {
        enum git_file kind = git_file_kind(entry->d_name);
        if (kind == GIT_FILE_COMPARED)
            member.files += stamp_tree(walk, dir, entry, name, depth + 1);
        else if (kind == GIT_FILE_MEMBERS)
            stamp_members(walk, dir, entry->d_name,
                          strf("%s", git_member_path(name, entry->d_name)), true, depth + 1);
        else if (kind == GIT_FILE_INDEX && !strings_has(walk->options->hidden, name))
            member.index += str_eq(entry->d_name, "index") ? stamp_file(dir, "index") : 0;
        else if (kind != GIT_FILE_INDEX && kind != GIT_FILE_TRANSIENT &&
                 !str_eq(entry->d_name, "locked"))
            walk->stamp.rest += mix_text(stamp_file(dir, entry->d_name), name);
    }
    if (!git_member_is_worktree(name)) {
        member.files += stamp_below(walk, dir, name, GIT_STASH_LOG) +
                        stamp_below(walk, dir, name, "objects/info/alternates");
        walk->stamp.rest += stamp_file(dir, "objects/pack");
    }
    vec_push(&walk->stamp.members, member);
}

/* A submodule's name may hold slashes, so its git folder lies at any depth. */
static void stamp_members(struct walk *walk, int parent, const char *name, const char *path,
                          bool is_list, int depth)
{
    AUTO_LISTING DIR *listing = open_listing(walk, parent, name, path, depth);
    if (listing && !is_list && file_exists(dirfd(listing), "HEAD")) {
        stamp_member(walk, listing, path, depth);
        return;
    }
    walk->stamp.rest += listing ? mix_text(1, path) : stamp_file(parent, name);
    for (const struct dirent *entry; listing && (entry = next_entry(walk, listing));)
        stamp_members(walk, dirfd(listing), entry->d_name, path_join(path, entry->d_name), false,
                      depth + 1);
}

static int by_name(const void *left, const void *right)
{
    const char *a = ((const struct git_member *)left)->name;
    const char *b = ((const struct git_member *)right)->name;
    return str_eq(a, ".") || str_eq(b, ".") ? str_eq(b, ".") - str_eq(a, ".") : path_compare(a, b);
}

struct git_stamp git_stamp(const char *folder, const struct git_stamp_options *options)
{
    struct walk walk = {.top = folder, .options = options};
    AUTO_LISTING DIR *listing = open_listing(&walk, AT_FDCWD, folder, ".", 0);
    if (listing)
        stamp_member(&walk, listing, ".", 0);
    else
        vec_push(&walk.stamp.members, {.name = "."});
    vec_sort(&walk.stamp.members, by_name);
    /* What was not read to its end never counts as unchanged. */
    if (walk.entries > ENTRIES_MAX)
        vec_each (member, &walk.stamp.members)
            member->files = member->index = (uint64_t)monotonic_ms();
    return walk.stamp;
}

const struct git_member *git_stamp_find(const struct git_stamp *stamp, const char *name)
{
    return vec_search(&stamp->members, &(struct git_member){.name = name}, by_name);
}

uint64_t git_index_stamp(const char *git_dir)
{
    AUTO_CLOSE int dir = open_folder_exact(AT_FDCWD, git_dir);
    return dir < 0 ? 0 : stamp_file(dir, "index");
}

const char *git_member_line(const struct git_member *member)
{
    return strf("%016" PRIx64 " %016" PRIx64 " %016" PRIx64 "\n", mix_text(1, member->name),
                member->files, member->index);
}

const char *git_stamp_text(const struct git_stamp *stamp)
{
    struct buffer text = {0};
    vec_each (member, &stamp->members)
        buffer_addf(&text, "%s", git_member_line(member));
    return buffer_text(&text);
}

const char *git_worktrees_mark(const char *folder)
{
    AUTO_CLOSE int fd = open_folder_exact(AT_FDCWD, folder);
    struct stat status;
    struct strings names;
    if (fd < 0 || fstat(fd, &status) < 0 || list_folder(fd, ".", &names) < 0)
        return "0 ";
    return strf("%zu %jd.%ld", names.count, (intmax_t)status.st_mtim.tv_sec,
                status.st_mtim.tv_nsec);
}

/* Git makes an entry before it finds that the place is read-only, and then removes the entry. So
 * the folder has changed, and has as many entries as before. */
bool git_worktree_add_failed(const char *folder, const char *before)
{
    const char *now = git_worktrees_mark(folder);
    const char *time = str_after(now, str_slice(before, strcspn(before, " ") + 1));
    return time && *time && !str_eq(now, before);
}
