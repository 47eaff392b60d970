/* Finds the repositories that the sandbox could write, with their worktrees and submodules. */
#include <errno.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/index.h"
#include "policy/git/layout.h"
#include "policy/git/parts.h"
#include "policy/git/search.h"
#include "policy/links.h"

enum { REPOS_MAX = 2000 };

static int add_repo(struct plan *plan, enum git_role role, const char *git_dir, const char *tree);

static struct git_repo *find_repo(const struct plan *plan, const char *git_dir)
{
    vec_each (repo, &plan->git->repos)
        if (str_eq(repo->git_dir, git_dir))
            return repo;
    return NULL;
}

/* Whether a folder of the user's own is unreadable. A sandbox cannot chmod another user's. */
static bool is_closed(const struct plan *plan, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == plan->host->uid &&
           (status.st_mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR);
}

/* The repository of a work tree, if the sandbox can see its git folder. git_dir is null unless the
 * caller knows git_dir_of(tree). */
static int add_tree(struct plan *plan, enum git_role role, const char *tree, const char *git_dir)
{
    const char *entry = path_join(tree, ".git");
    struct stat status;
    if (lstat(entry, &status) < 0)
        return errno == EACCES && is_closed(plan, tree) ? git_fail_closed(tree) : 0;
    if (is_closed(plan, entry))
        return git_fail_closed(entry);
    git_dir = git_dir ? git_dir : git_dir_of(tree);
    /* The host's git would enter a submodule whose broken .git a run has filled. */
    if (!S_ISDIR(status.st_mode) || (!git_dir && role == GIT_SUBMODULE))
        strings_add_once(&plan->git->pointers, entry);
    return git_dir && plan_host_path(plan, git_dir) ? add_repo(plan, role, git_dir, tree) : 0;
}

/* The launch trusts no symlink here, and stops at a folder that could hide a submodule. A single
 * worktree's folder may be closed because it is another user's. */
static int add_members(struct plan *plan, enum git_role role, const char *folder)
{
    struct git_members members = {0};
    git_find_members(folder, false, &members);
    vec_each (obstacle, &members.obstacles) {
        errno = obstacle->error;
        if (errno != ELOOP && errno != ENOTDIR &&
            (role == GIT_SUBMODULE || str_eq(obstacle->path, folder)))
            return errno == EACCES  ? git_fail_closed(obstacle->path)
                   : errno == E2BIG ? fail("%s has too many entries; remove some", obstacle->path)
                                    : fail_errno("cannot read %s", obstacle->path);
    }
    paths_sort(&members.git_dirs);
    vec_each (member, &members.git_dirs) {
        bool valid = role == GIT_SUBMODULE ? file_exists(AT_FDCWD, path_join(*member, "HEAD"))
                                           : !str_eq(git_common_dir_of(*member), *member);
        if (valid ? add_repo(plan, role, *member, git_work_tree_of(*member)) < 0
                  : role == GIT_SUBMODULE && add_members(plan, role, *member) < 0)
            return -1;
    }
    return 0;
}

/* The host's `git status` enters each folder that the index names as a gitlink. */
static int add_gitlinks(struct plan *plan, size_t number)
{
    const struct git_repo repo = plan->git->repos.at[number];
    struct index_search search = {git_hash_size(&repo.config->config), .tree = repo.work_tree};
    if (index_nested(repo.git_dir, &search) < 0)
        plan_notice(plan, "not every submodule in %s/index is guarded: %s", repo.git_dir,
                    failure());
    vec_each (name, &search.names) {
        const char *path = path_join(repo.work_tree, *name);
        if (!git_path_is_safe(*name) || !plan_writes(plan, path))
            continue;
        struct resolved real = links_resolve(plan->links, path);
        if (real.closed && is_closed(plan, real.closed))
            return git_fail_closed(real.closed);
        if (!is_folder_exact(path_parent(path)))
            continue;
        vec_push(&plan->git->repos.at[number].gitlinks, path);
        if (is_folder_exact(path) && add_tree(plan, GIT_SUBMODULE, path, NULL) < 0)
            return -1;
    }
    return 0;
}

static bool is_prunable(const char *git_dir)
{
    const char *tree = git_named_work_tree(git_dir);
    struct stat status;
    return tree && lstat(path_join(tree, ".git"), &status) < 0 && errno == ENOENT &&
           !file_exists(AT_FDCWD, path_join(git_dir, "locked"));
}

static int add_repo(struct plan *plan, enum git_role role, const char *git_dir, const char *tree)
{
    struct git_repo *known = find_repo(plan, git_dir);
    if (known) {
        known->work_tree = known->work_tree ? known->work_tree : tree;
        return 0;
    }
    size_t number = plan->git->repos.count;
    if (number == REPOS_MAX)
        return fail("more than %d git folders would need guarding, %s among them; start in a "
                    "smaller workspace",
                    REPOS_MAX, git_dir);
    const char *common = git_common_dir_of(git_dir);
    bool linked = !str_eq(common, git_dir);
    vec_push(&plan->git->repos,
             {role, tree, git_dir, common, git_source_read(path_join(common, "config"), true),
              .prunable = linked && !tree && is_prunable(git_dir)});
    bool shown = tree && plan_host_path(plan, tree);
    if (shown && !is_folder_exact(path_join(tree, ".git")))
        strings_add_once(&plan->git->pointers, path_join(tree, ".git"));
    if (plan_writes(plan, git_dir) &&
        ((linked ? add_repo(plan, GIT_WORKTREE, common, git_work_tree_of(common))
                 : add_members(plan, GIT_WORKTREE, path_join(common, "worktrees"))) < 0 ||
         add_members(plan, GIT_SUBMODULE, path_join(git_dir, "modules")) < 0))
        return -1;
    return shown ? add_gitlinks(plan, number) : 0;
}

/* `own` is the work tree around the workspace, which has been added already. */
static int add_folder(struct plan *plan, const char *folder, const char *own)
{
    if (!str_eq(folder, own) && add_tree(plan, GIT_TOP, folder, NULL) < 0)
        return -1;
    return git_is_bare(folder) ? add_repo(plan, GIT_TOP, folder, git_work_tree_of(folder)) : 0;
}

static int add_below(struct plan *plan, const char *place, bool in_work_tree)
{
    struct strings found = {0};
    vec_push(in_work_tree ? &plan->git->searched_trees : &plan->git->searched_folders, place);
    if (!git_search(place, in_work_tree ? GIT_LEVELS_IN_TREE : GIT_LEVELS, &found) && !in_work_tree)
        plan_notice(plan,
                    "the search for repositories in %s stopped after %d entries; any that lie more "
                    "than one folder down may be unguarded. Start in a smaller folder",
                    place, GIT_SEARCH_ENTRIES_MAX);
    vec_each (folder, &found) {
        if (!plan_writes(plan, *folder))
            continue;
        vec_push(&plan->git->found, *folder);
        if (is_closed(plan, *folder))
            plan_guard(plan, MOUNT_PROTECT, *folder, "closed, and may hold a git repository");
        else if (add_folder(plan, *folder, NULL) < 0)
            return -1;
    }
    return 0;
}

int git_find_repos(struct plan *plan)
{
    struct strings places = {0};
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_WRITE && str_eq(row->source, row->path))
            strings_add_once(&places, row->source);

    const char *git_dir = NULL, *own = git_mount_enclosing(plan, plan->workspace, &git_dir);
    if (own && add_tree(plan, GIT_TOP, own, git_dir) < 0)
        return -1;
    if (!str_eq(plan->cwd, plan->workspace) && path_within(plan->cwd, plan->workspace)) {
        const char *current = git_mount_enclosing(plan, plan->cwd, &git_dir);
        if (current && add_tree(plan, GIT_TOP, current, git_dir) < 0)
            return -1;
    }
    vec_each (place, &places) {
        bool in_work_tree = (own && path_within(*place, own)) || git_is_bare(*place) ||
                            file_exists(AT_FDCWD, path_join(*place, ".git"));
        /* An agent replaces the clones in its own state, such as its plugins. */
        bool searched = !strings_has(&plan->links->state, *place);
        if (add_folder(plan, *place, own) < 0 ||
            (searched && add_below(plan, *place, in_work_tree) < 0))
            return -1;
    }
    return 0;
}
