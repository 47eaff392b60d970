#include "policy/git/repos.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/guards.h"
#include "policy/git/layout.h"
#include "policy/git/reach.h"

enum { REPOS_MAX = 2000, MODULE_DEPTH_MAX = 32, CHILDREN_MAX = 1000 };

static int add_repo(struct plan *plan, enum git_role role, const char *git_dir, const char *tree);

static struct git_repo *find_repo(const struct plan *plan, const char *git_dir)
{
    vec_each (repo, &plan->git->repos)
        if (str_eq(repo->git_dir, git_dir))
            return repo;
    return NULL;
}

static int fail_unless_missing(const char *path)
{
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return 0;
    return errno == EACCES ? git_fail_closed(path) : fail_errno("cannot read %s", path);
}

static int list_subfolders(const char *path, struct strings *folders)
{
    struct strings names;
    if (list_folder(AT_FDCWD, path, &names) < 0)
        return fail_unless_missing(path);
    vec_each (name, &names) {
        const char *child = path_join(path, *name);
        struct stat status;
        if (lstat(child, &status) < 0 && fail_unless_missing(child) < 0)
            return -1;
        AUTO_CLOSE int fd = open_exact(AT_FDCWD, child, O_PATH | O_DIRECTORY, 0);
        if (fd >= 0)
            vec_push(folders, child);
    }
    return 0;
}

/* Of the user's own folders only: another's cannot have been closed from a sandbox. */
static int require_searchable(const struct plan *plan, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != plan->host->uid ||
        (status.st_mode & (S_IRUSR | S_IXUSR)) == (S_IRUSR | S_IXUSR))
        return 0;
    return git_fail_closed(path);
}

/* The repository of a work tree, if the sandbox can see its git folder. */
static int add_tree(struct plan *plan, enum git_role role, const char *tree)
{
    const char *entry = path_join(tree, ".git");
    struct stat status;
    if (lstat(entry, &status) < 0)
        return errno == EACCES ? require_searchable(plan, tree) : 0;
    if (!S_ISDIR(status.st_mode))
        git_guard_dot_git(plan, tree, role);
    if (require_searchable(plan, entry) < 0)
        return -1;
    const char *git_dir = git_dir_of(tree);
    return git_dir && plan_host_path(plan, git_dir) ? add_repo(plan, role, git_dir, tree) : 0;
}

/* A submodule's name may hold slashes, so its git folder lies at any depth. */
static int add_modules(struct plan *plan, const char *folder, bool in_git_dir, int depth)
{
    struct strings children = {0};
    if (depth > MODULE_DEPTH_MAX)
        return fail("%s lies too deep among the submodules; remove it", folder);
    if (list_subfolders(folder, &children) < 0)
        return -1;
    vec_each (child, &children) {
        if (in_git_dir && git_is_own_folder(path_name(*child)))
            continue;
        bool found = git_is_git_dir(*child);
        if (found && add_repo(plan, GIT_SUBMODULE, *child, git_work_tree_of(*child)) < 0)
            return -1;
        if (add_modules(plan, *child, found, depth + 1) < 0)
            return -1;
    }
    return 0;
}

/* Those with a .git folder of their own are known only from .gitmodules. */
static int add_listed_submodules(struct plan *plan, const char *tree)
{
    struct strings listed = git_listed_submodules(tree);
    vec_each (path, &listed) {
        AUTO_CLOSE int fd = open_exact(AT_FDCWD, *path, O_PATH | O_DIRECTORY, 0);
        if (fd >= 0 && add_tree(plan, GIT_SUBMODULE, *path) < 0)
            return -1;
    }
    return 0;
}

/* Its work tree is gone, as one in an earlier run's /tmp is. Guards would keep git from pruning it,
 * and its branch would stay taken. The exit review treats it like a new one. */
static bool is_prunable(const char *git_dir)
{
    const char *tree = git_named_work_tree(git_dir);
    struct stat status;
    return tree && lstat(path_join(tree, ".git"), &status) < 0 && errno == ENOENT &&
           !str_eq(git_common_dir_of(git_dir), git_dir) &&
           !file_exists(AT_FDCWD, path_join(git_dir, "locked"));
}

static int add_worktrees(struct plan *plan, const char *common)
{
    struct strings folders = {0};
    if (list_subfolders(path_join(common, "worktrees"), &folders) < 0)
        return -1;
    vec_each (folder, &folders)
        if (require_searchable(plan, *folder) < 0 ||
            (git_is_git_dir(*folder) && !is_prunable(*folder) &&
             add_repo(plan, GIT_WORKTREE, *folder, git_work_tree_of(*folder)) < 0))
            return -1;
    return 0;
}

static int add_repo(struct plan *plan, enum git_role role, const char *git_dir, const char *tree)
{
    struct git_repo *known = find_repo(plan, git_dir);
    if (known) {
        known->work_tree = known->work_tree ? known->work_tree : tree;
        return 0;
    }
    if (plan->git->repos.count == REPOS_MAX)
        return fail("more than %d git folders would need guarding, %s among them; start in a "
                    "smaller workspace",
                    REPOS_MAX, git_dir);
    const char *common = git_common_dir_of(git_dir);
    vec_push(&plan->git->repos,
             {.role = role, .work_tree = tree, .git_dir = git_dir, .common_dir = common});
    if (!plan_writes(plan, git_dir))
        return 0;
    if (str_eq(common, git_dir)
            ? add_worktrees(plan, common) < 0
            : add_repo(plan, GIT_WORKTREE, common, git_work_tree_of(common)) < 0)
        return -1;
    if (add_modules(plan, path_join(git_dir, "modules"), false, 0) < 0)
        return -1;
    return tree && plan_host_path(plan, tree) ? add_listed_submodules(plan, tree) : 0;
}

/* A folder of projects, such as a devcontainer's /workspaces. */
static int add_children(struct plan *plan, const char *folder)
{
    DIR *listing = opendir(folder);
    int result = 0;
    size_t seen = 0;
    for (const struct dirent *entry;
         listing && result == 0 && seen++ < CHILDREN_MAX && (entry = readdir(listing));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            result = add_tree(plan, GIT_TOP, path_join(folder, entry->d_name));
    if (listing)
        closedir(listing);
    return result;
}

int git_find_repos(struct plan *plan)
{
    struct strings places = {0};
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_WRITE)
            vec_push(&places, row->source);

    const char *own = git_reach(plan, plan->workspace);
    if (own && add_tree(plan, GIT_TOP, own) < 0)
        return -1;
    if (!str_eq(plan->cwd, plan->workspace) && path_within(plan->cwd, plan->workspace)) {
        const char *current = git_reach(plan, plan->cwd);
        if (current && add_tree(plan, GIT_TOP, current) < 0)
            return -1;
    }
    if (!own && add_children(plan, plan->workspace) < 0)
        return -1;
    vec_each (place, &places) {
        if (!str_eq(*place, own) && add_tree(plan, GIT_TOP, *place) < 0)
            return -1;
        if (git_is_bare(*place) && add_repo(plan, GIT_TOP, *place, git_work_tree_of(*place)) < 0)
            return -1;
    }
    return 0;
}
