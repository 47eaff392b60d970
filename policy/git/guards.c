#include "policy/git/guards.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "policy/links.h"

static void protect(struct plan *plan, const char *path, enum mount_create create, const char *why)
{
    plan_add(plan,
             (struct mount){.kind = MOUNT_PROTECT, .path = path, .create = create, .why = why});
}

/* A hook is often a symlink to a script in the work tree. */
static int guard_linked_hooks(struct plan *plan, const char *folder)
{
    struct strings names;
    if (list_folder(AT_FDCWD, folder, &names) < 0)
        return errno == ENOTDIR ? 0 : -1;
    vec_each (name, &names) {
        const char *hook = path_join(folder, *name);
        if (strchr(*name, '.') || !read_link(AT_FDCWD, hook)) /* no hook's name has a dot */
            continue;
        struct resolved real = links_resolve(plan->links, hook);
        git_pin_links(plan, &real);
        if (real.exists)
            protect(plan, real.path, CREATE_NOTHING, "a git hook");
        else if (plan_writes(plan, real.path))
            strings_add_once(&plan->git->absent_hooks, real.path);
    }
    return 0;
}

static int guard_hooks(struct plan *plan, const char *path)
{
    struct resolved real = links_resolve(plan->links, path);
    git_pin_links(plan, &real);
    if (real.exists && guard_linked_hooks(plan, real.path) < 0)
        return -1;
    enum mount_create create = real.links.count ? CREATE_PLACEHOLDER : CREATE_FOLDER;
    if (plan_writes(plan, real.path))
        protect(plan, real.path, real.exists ? CREATE_NOTHING : create, "git hooks");
    return 0;
}

/* Inside, the file is a symlink to a copy that takes all writes. */
static void cover_with_copy(struct plan *plan, const char *path, const char *name, const char *text,
                            size_t size, const char *why)
{
    const char *copy = path_join(INSIDE_GIT_COPIES, name);
    if (!str_eq(plan_mount_at(plan, copy)->path, INSIDE_GIT_COPIES))
        plan_add(plan, (struct mount){.kind = MOUNT_SCRATCH,
                                      .path = INSIDE_GIT_COPIES,
                                      .why = "private copies of git's files"});
    plan_add(plan, (struct mount){MOUNT_COPY, copy, .content = text, .size = size, .why = why});
    plan_add(plan, (struct mount){MOUNT_LINK, path, .source = copy, .why = why});
}

static bool sandbox_writes(const struct plan *plan, const char *path)
{
    return plan_writes(plan, path) &&
           !(plan->workspace_read_only && path_within(path, plan->workspace));
}

/* With submodule.recurse, a checkout or reset writes a submodule's again, and dies if it cannot. */
void git_guard_dot_git(struct plan *plan, const char *tree, enum git_role role)
{
    const char *path = path_join(tree, ".git");
    const struct mount *cover = plan_mount_at(plan, path);
    if (cover->kind == MOUNT_LINK && str_eq(cover->path, path))
        return;
    size_t size = 0;
    const char *text = role == GIT_SUBMODULE && sandbox_writes(plan, path)
                           ? read_file_exact(AT_FDCWD, path, PATH_MAX, &size)
                           : NULL;
    if (text)
        cover_with_copy(plan, path, strf("gitfile-%zu", plan->mounts.count), text, size,
                        "private copy of a submodule's .git file");
    else
        plan_guard(plan, is_folder(path) ? MOUNT_PIN : MOUNT_PROTECT, path, "git's .git file");
}

/* Git follows a symlink when it locks and replaces a file, so the copy takes all its edits. */
static void guard_config(struct plan *plan, const struct git_source *source)
{
    struct resolved real = links_resolve(plan->links, source->path);
    git_pin_links(plan, &real);
    vec_each (shadow, &plan->git->shadows)
        if (str_eq(shadow->path, real.path))
            return;
    if (!sandbox_writes(plan, real.path))
        return;
    if (!real.exists) {
        strings_add_once(&plan->git->includes, real.path);
        return;
    }
    if (source->problem || !source->text) {
        protect(plan, real.path, CREATE_NOTHING, "git configuration");
        return;
    }
    const char *name = strf("config-%zu", plan->git->shadows.count);
    cover_with_copy(plan, real.path, name, source->text, source->size,
                    "private copy of a git configuration");
    vec_push(&plan->git->shadows, {real.path, name, source->text, source->size});
}

static int load_config(struct plan *plan, const struct git_repo *repo, const char *path,
                       struct git_config *effective)
{
    struct git_source *source = git_source_load(plan, path);
    if (!source)
        return -1;
    guard_config(plan, source);
    if (repo == plan->git->repos.at)
        vec_push(&plan->git->configs, source);
    git_source_flatten(plan, source, repo->git_dir, effective);
    return 0;
}

/* The rest of its folder stays writable: git gc locks every worktree's HEAD. */
static void guard_linked_worktree(struct plan *plan, const struct git_repo *repo)
{
    plan_guard(plan, MOUNT_PROTECT, path_join(repo->git_dir, "commondir"), "git worktree");
    plan_guard(plan, MOUNT_PROTECT, path_join(repo->git_dir, "gitdir"), "git worktree");

    /* Git prunes a worktree whose .git file it cannot see. */
    const char *named = git_named_work_tree(repo->git_dir);
    const char *file = named ? path_join(named, ".git") : NULL;
    struct stat status;
    if (!file || !plan_writes(plan, repo->git_dir) || lstat(file, &status) < 0)
        return;
    if (!repo->work_tree || !S_ISREG(status.st_mode)) {
        protect(plan, repo->git_dir, CREATE_NOTHING, "another git worktree");
        return;
    }
    if (!plan_host_path(plan, path_join(repo->work_tree, ".git")))
        plan_expose(plan, MOUNT_READ, file, "another git worktree");
}

/* A folder in the work tree is the project's own code, which the exit review reports. */
static int guard_hooks_path(struct plan *plan, struct git_repo *repo, const char *value)
{
    if (!value || !*value || str_eq(value, "/dev/null"))
        return 0;
    const char *path =
        git_setting_path(plan, value, repo->work_tree ? repo->work_tree : repo->git_dir);
    repo->hooks_path = links_resolve(plan->links, path).path;
    bool in_work_tree = repo->work_tree && path_within(repo->hooks_path, repo->work_tree) &&
                        !path_within(repo->hooks_path, repo->common_dir);
    return in_work_tree || !plan_writes(plan, repo->hooks_path) ? 0 : guard_hooks(plan, path);
}

/* A chmod in one run must not hide a work tree's .git file from the next. */
static int require_work_tree_open(struct plan *plan, const struct git_repo *repo)
{
    const char *named = repo->work_tree ? NULL : git_named_work_tree(repo->git_dir);
    if (!named || access(path_join(named, ".git"), R_OK) == 0 || errno != EACCES)
        return 0;
    const char *path = links_resolve(plan->links, named).path;
    return plan_writes(plan, path) ? git_fail_closed(path) : 0;
}

static int guard_repo(struct plan *plan, struct git_repo *repo, struct git_config *effective)
{
    bool linked = !str_eq(repo->git_dir, repo->common_dir);
    const char *own_config = path_join(repo->git_dir, "config.worktree");
    if (require_work_tree_open(plan, repo) < 0)
        return -1;
    if (linked)
        guard_linked_worktree(plan, repo);
    else if (guard_hooks(plan, path_join(repo->git_dir, "hooks")) < 0)
        return -1;
    if (repo->work_tree && !str_eq(path_parent(repo->git_dir), repo->work_tree) &&
        !is_folder(path_join(repo->work_tree, ".git")))
        git_guard_dot_git(plan, repo->work_tree, repo->role);
    if (load_config(plan, repo, path_join(repo->common_dir, "config"), effective) < 0)
        return -1;
    if (file_exists(AT_FDCWD, own_config) && load_config(plan, repo, own_config, effective) < 0)
        return -1;
    return guard_hooks_path(plan, repo, git_config_get(effective, "core.hookspath"));
}

static struct git_config user_settings(const struct plan *plan, const struct git_sources *user,
                                       const char *git_dir)
{
    struct git_config settings = {0};
    vec_each (source, user)
        git_source_flatten(plan, *source, git_dir, &settings);
    return settings;
}

int git_guard_repos(struct plan *plan, const struct git_sources *user, struct git_config *effective)
{
    if (!plan->git->repos.count)
        *effective = user_settings(plan, user, NULL);
    vec_each (repo, &plan->git->repos) {
        struct git_config settings = user_settings(plan, user, repo->git_dir);
        if (guard_repo(plan, repo, &settings) < 0)
            return -1;
        if (repo == plan->git->repos.at)
            *effective = settings;
    }
    return 0;
}
