/* Visits each repository that git or the next launch could find: a launch trusts what it finds.
 * Both take the steps of policy/git/layout.h, search.h and index.h. But policy/git/repos.c follows
 * only a pointer whose other end agrees, and this follows every one that git would, even if forged.
 */
#include "sandbox/warden/review/traps.h"

#include <errno.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/config.h"
#include "policy/git/index.h"
#include "policy/git/layout.h"
#include "policy/git/search.h"

enum { POINTER_MAX = 1 << 20, NESTED_DEEP = 16, PATH_LONG = 3000 };
enum { SPARSE_MAX = 1000000 };

/* A depth from 1 up counts the repositories that led to this one. ALONE enters no nested one. */
enum { ALONE = -1, PLACE = 0 };

static bool examine_folder(struct scan *scan, const char *folder, int depth);

static bool has(const char *folder, const char *name)
{
    return file_exists(AT_FDCWD, path_join(folder, name));
}

/* After a failed access: reports a folder of the user's that the run made unreadable. */
static void note_if_closed(struct scan *scan, const char *folder)
{
    if (errno != EACCES)
        return;
    struct file_info info = inspect(folder);
    while (!info.mode && !str_eq(info.path, "/"))
        info = inspect(path_parent(info.path));
    if (info.uid == geteuid())
        trap_add_unchecked(scan, info.path);
}

/* Where a .git or commondir file points, or null. "" if it is empty, as while git writes it. */
static const char *pointed_to(const char *file, const char *prefix, const char *from)
{
    size_t size = 0;
    const char *text = read_file_exact(AT_FDCWD, file, POINTER_MAX, &size);
    if (text && !size)
        return "";
    const char *name = git_pointer_target(text, size, prefix);
    return name ? resolve_from(from, name).path : NULL;
}

/* Only a linked worktree has a commondir, and it points two folders up. */
static const char *common_dir(struct scan *scan, const char *git_dir)
{
    const char *file = path_join(git_dir, "commondir"), *above = path_parent(git_dir);
    if (!file_exists(AT_FDCWD, file)) {
        note_if_closed(scan, git_dir);
        return git_dir;
    }
    const char *common = pointed_to(file, "", git_dir);
    if (str_eq(path_name(above), "worktrees") &&
        (str_eq(common, path_parent(above)) || str_eq(common, "")))
        return path_parent(above);
    bool trap = trap_add(scan, file, "redirects git's config and hooks", common ? common : "");
    return trap || !common || !*common ? git_dir : common;
}

/* Git expands a sparse entry whose folder is there, and the gitlinks in it with it. */
static void examine_below(struct scan *scan, const char *folder, int depth)
{
    struct listing listing;
    if (!seen_add(&scan->seen, strf("below %s", folder)))
        return;
    if (strlen(folder) > PATH_LONG || inspect_folder(folder, SPARSE_MAX, &listing) < 0) {
        if (S_ISDIR(inspect(folder).mode))
            trap_add(scan, folder, "a sparse folder that cannot be searched", "unlisted");
        return;
    }
    vec_each (entry, &listing)
        if (entry->folder && !str_eq(path_name(entry->path), ".git") &&
            !examine_folder(scan, entry->path, depth))
            examine_below(scan, entry->path, depth);
}

static void examine_index(struct scan *scan, const char *git_dir, const char *tree,
                          size_t hash_size, int depth)
{
    struct index_search search = {hash_size, tree, .check_names = !trap_is_guarded(scan, git_dir)};
    const char *index = path_join(git_dir, "index");
    struct stat status;
    /* The launch guarded every gitlink that its own indexes had. */
    if (!search.check_names && (scan->trusting || lstat(index, &status) < 0 ||
                                (uint64_t)status.st_ctime + 1 < scan->since / 1000000))
        return;
    if (index_nested(git_dir, &search) < 0) {
        const char *what = strf("an index that cannot be checked: %s", failure());
        const char *stamp = inspect(index).stamp;
        if (stamp && trap_add(scan, index, what, stamp))
            return;
    }
    vec_each (name, &search.names) {
        const char *folder = resolve_from(tree, *name).path;
        if (!folder || strlen(folder) > PATH_LONG || depth >= NESTED_DEEP) {
            if (trap_add(scan, index, "an index with a repository out of reach", *name))
                return;
        } else if (!examine_folder(scan, folder, depth + 1) && str_ends(*name, "/")) {
            examine_below(scan, folder, depth + 1);
        }
    }
}

static void examine_git_dir(struct scan *scan, const char *git_dir, const char *tree, int depth);

static void examine_members(struct scan *scan, const char *folder, bool in_git_dir, int depth);

/* One git folder may lie in another, unless no sandbox wrote that one. */
static void examine_member(struct scan *scan, const char *git_dir, int depth)
{
    examine_git_dir(scan, git_dir, NULL, depth);
    if (!trap_is_guarded(scan, git_dir))
        examine_members(scan, git_dir, true, depth);
}

/* The git folders of worktrees and submodules, checked out or not. A symlink is followed if it was
 * there before the run. */
static void examine_members(struct scan *scan, const char *folder, bool in_git_dir, int depth)
{
    struct git_members members = {0};
    if (folder && seen_add(&scan->seen, strf("members %s", folder)))
        git_find_members(folder, in_git_dir, &members);
    vec_each (git_dir, &members.git_dirs)
        examine_member(scan, *git_dir, depth);
    vec_each (obstacle, &members.obstacles) {
        bool top = str_eq(obstacle->path, folder);
        errno = obstacle->error;
        if (errno == E2BIG) {
            trap_add_unchecked(scan, obstacle->path);
        } else if (errno != ELOOP && errno != ENOTDIR) {
            note_if_closed(scan, obstacle->path);
        } else if (top || !strstr(path_name(obstacle->path), TRAP_ASIDE)) {
            const char *path =
                trap_past_links(scan, "/", obstacle->path, "a git folder behind a symlink");
            if (path && !top && git_is_member(path))
                examine_member(scan, path, depth);
            else
                examine_members(scan, path, false, depth);
        }
    }
}

/* A work tree that a git folder names: the user or the next launch will enter it. */
static void examine_related(struct scan *scan, const char *folder, int depth)
{
    if (!folder || !path_within_any(folder, &scan->scope->roots))
        return;
    if (depth < NESTED_DEEP)
        examine_folder(scan, folder, depth + 1);
    else
        trap_add_unchecked(scan, folder);
}

static void examine_tree(struct scan *scan, const char *git_dir, const char *tree,
                         const struct git_config *config, int depth)
{
    if (!tree || !seen_add(&scan->seen, strf("tree %s\n%s", git_dir, tree)))
        return;
    traps_in_hooks_path(scan, tree, git_config_get(config, "core.hookspath"));
    examine_index(scan, git_dir, tree, git_hash_size(config), depth);
}

/* A linked worktree's index is checked even if its work tree is missing for now. */
static void examine_named_tree(struct scan *scan, const char *git_dir, bool linked,
                               const struct git_config *config, int depth)
{
    const char *named = git_named_work_tree(git_dir);
    const char *tree = named ? resolve_from("/", named).path : NULL;
    examine_related(scan, tree, depth);
    if (linked)
        examine_tree(scan, git_dir, tree ? tree : git_dir, config, depth);
}

/* The work tree may be null. */
static void examine_git_dir(struct scan *scan, const char *git_dir, const char *tree, int depth)
{
    bool first = seen_add(&scan->seen, git_dir);
    if (!first && !tree)
        return;
    const char *common = common_dir(scan, git_dir);
    struct git_config config = {0};
    traps_in_config(scan, git_dir, common, &config);
    if (seen_add(&scan->seen, strf("hooks %s", common)))
        traps_in_hooks(scan, common);
    if (first && !trap_is_guarded(scan, git_dir) && !strings_has(&scan->scope->git_dirs, git_dir))
        traps_in_files(scan, git_dir);

    if (depth != ALONE) {
        examine_tree(scan, git_dir, tree, &config, depth);
        vec_each (entry, &config.entries)
            if (entry->value && str_eq(entry->key, "core.worktree"))
                examine_tree(scan, git_dir, resolve_from(git_dir, entry->value).path, &config,
                             depth);
        if (first && !(scan->alone && trap_is_guarded(scan, git_dir)))
            examine_named_tree(scan, git_dir, !str_eq(common, git_dir), &config, depth);
        examine_git_dir(scan, common, NULL, depth);
    }
    if (scan->alone && trap_is_guarded(scan, git_dir))
        return;
    examine_members(scan, path_join(git_dir, "modules"), false, depth);
    examine_members(scan, path_join(common, "worktrees"), false, depth);
}

static void examine_dot_git(struct scan *scan, const char *folder, int depth)
{
    const char *dot_git = path_join(folder, ".git");
    const char *git_dir = resolve_from(folder, ".git").path;
    struct file_info info = inspect(git_dir ? git_dir : dot_git);
    if (git_dir && S_ISREG(info.mode))
        git_dir = pointed_to(git_dir, "gitdir: ", folder);
    if (str_eq(git_dir, ""))
        return;
    /* Another repository's hooks and config would run on files that the sandbox chose. */
    bool foreign = !git_dir || !(path_within_any(git_dir, &scan->scope->roots) ||
                                 trap_is_guarded(scan, git_dir));
    if (foreign &&
        trap_add(scan, dot_git, "leads git out of the workspace", git_dir ? git_dir : ""))
        return;
    if (git_dir && strlen(git_dir) > PATH_LONG)
        trap_add(scan, dot_git, "a repository too deep to check", git_dir);
    else if (git_dir)
        examine_git_dir(scan, git_dir, folder, depth);
}

static bool examine_folder(struct scan *scan, const char *folder, int depth)
{
    bool plain = has(folder, ".git");
    if (!plain)
        note_if_closed(scan, folder);
    /* If .git is missing or broken, git takes the folder itself for a repository. */
    bool bare = has(folder, "HEAD") &&
                (has(folder, "commondir") || (has(folder, "objects") && has(folder, "refs")));
    if ((plain || bare) && seen_add(&scan->seen, strf("folder %s", folder))) {
        if (plain)
            examine_dot_git(scan, folder, depth);
        if (bare)
            examine_git_dir(scan, folder, folder, depth);
    }
    return plain || bare;
}

static void examine_found(struct scan *scan, const char *folder, int levels)
{
    struct strings found = {0};
    (void)git_search(folder, levels, &found);
    vec_each (one, &found)
        examine_folder(scan, *one, PLACE);
}

static void examine_surroundings(struct scan *scan)
{
    const struct scope *scope = scan->scope;
    vec_each (root, &scope->roots) {
        if (strings_has(&scope->git_dirs, *root))
            continue;
        examine_folder(scan, *root, PLACE);
        if (git_is_bare(*root))
            examine_git_dir(scan, *root, NULL, PLACE);
    }
    /* What the launch found is among the places already. */
    if (scan->trusting)
        return;
    vec_each (tree, &scope->searched_trees)
        examine_found(scan, *tree, GIT_LEVELS_IN_TREE);
    vec_each (folder, &scope->searched_folders)
        examine_found(scan, *folder, GIT_LEVELS);
    if (scope->places.count && !scope->searched_trees.count && !scope->searched_folders.count)
        examine_found(scan, scope->places.at[0], 1);
}

void traps_find(struct scan *scan)
{
    const struct scope *scope = scan->scope;
    vec_each (place, &scope->places)
        examine_folder(scan, *place, PLACE);
    vec_each (git_dir, &scope->git_dirs)
        examine_git_dir(scan, *git_dir, NULL, PLACE);
    vec_each (path, &scope->includes)
        traps_in_include(scan, *path);
    vec_each (path, &scope->absent_hooks) {
        struct file_info hook = inspect(*path);
        if (hook.mode)
            trap_add(scan, hook.path, "a git hook links to it", "");
    }
    if (!scan->alone)
        examine_surroundings(scan);
    seen_free(&scan->seen);
}

bool traps_find_at(struct scan *scan, const char *folder)
{
    bool found = examine_folder(scan, folder, ALONE);
    seen_free(&scan->seen);
    return found;
}
