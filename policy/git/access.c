/* Gives the sandbox each git folder that it could write in the way that the key `git` says: as a
 * private copy, read-only, or as it is. */
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/config.h"
#include "policy/git/parts.h"
#include "policy/git/program.h"

enum { GITFILE_MAX = 8192 };

static const char *const *const known_extensions =
    LIST("extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig",
         "extensions.partialclone", "extensions.preciousobjects", "extensions.relativeworktrees",
         "extensions.noop*");

struct repo_list VEC(const struct git_repo *);

static int by_git_dir(const void *a, const void *b)
{
    return path_compare((*(const struct git_repo *const *)a)->git_dir,
                        (*(const struct git_repo *const *)b)->git_dir);
}

/* Why the warden could not carry a repository, or null. */
static const char *obstacle_in(const struct git_repo *repo)
{
    if (repo->config->problem)
        return repo->config->problem;
    vec_each (entry, &repo->config->config.entries)
        if (str_after(entry->key, "extensions.") && !git_key_in(entry->key, known_extensions))
            return strf("%s is unknown to claude-sandbox", entry->key);
    if (!file_exists(AT_FDCWD, path_join(repo->git_dir, "HEAD")))
        return "it has no HEAD";
    if (repo->role == GIT_SUBMODULE && git_member_is_worktree(repo->git_dir))
        return "a submodule lies in a folder named worktrees";
    const char *const parts[] = {"HEAD", "objects", "refs", "packed-refs", "index"};
    array_each (part, parts)
        if (read_link(AT_FDCWD, path_join(repo->git_dir, *part)))
            return strf("its %s is a symlink", *part);
    return NULL;
}

static const char *obstacle(const struct plan *plan, const struct repo_list *members)
{
    const char *found = plan->git->program ? NULL : "the host has no git outside the workspaces";
    vec_each (repo, members)
        if (!found && str_eq((*repo)->git_dir, (*repo)->common_dir))
            found = obstacle_in(*repo);
    return found;
}

/* Root has no power over others' files inside, and the warden has none either. */
static bool user_can_write(const struct plan *plan, const char *path)
{
    struct stat status;
    return access(path, W_OK) == 0 && stat(path, &status) == 0 &&
           (plan->host->uid != 0 || status.st_uid == 0 ||
            status.st_mode & (status.st_gid == plan->host->gid ? S_IWGRP : S_IWOTH));
}

static void add_private_row(struct plan *plan, const char *path, const char *source,
                            const char *why)
{
    plan_add(plan, (struct mount){MOUNT_WRITE, path, source, .create = CREATE_FOLDER, .why = why,
                                  .private_copy = true});
}

/* Adjusts the first `count` rows where they lie in a git folder that gets a private copy. A work
 * tree in a bare repository stays the host's, but no row may make git's own files writable. A
 * hidden path is also hidden below INSIDE_HOST_GIT. */
static void adapt_rows(struct plan *plan, struct git_private *copy, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct mount row = plan->mounts.at[i];
        const char *rest = path_within(row.path, copy->path);
        if (!rest || !*rest)
            continue;
        const char *first = str_slice(rest, strcspn(rest, "/"));
        if (row.kind == MOUNT_HIDE)
            plan_add(plan, (struct mount){MOUNT_HIDE, strf(INSIDE_HOST_GIT "%s", row.path),
                                          .why = row.why});
        else if (mount_shows_host(&row) && git_file_kind(first) == GIT_FILE_UNKNOWN)
            strings_add_once(&copy->mount_points, first);
        else if (row.kind == MOUNT_WRITE && is_folder(row.path))
            add_private_row(plan, row.path, strf("%s/" PRIVATE_INSIDE "/%s", copy->folder, rest),
                            PRIVATE_GIT_WHY);
        else if (row.kind == MOUNT_WRITE)
            plan_guard(plan, MOUNT_PROTECT, row.path, PRIVATE_GIT_WHY);
    }
}

static void add_member(struct plan *plan, struct git_private *copy, const struct git_repo *repo)
{
    const char *rest = path_within(repo->git_dir, copy->path), *member = *rest ? rest : ".";
    const char *tree = repo->work_tree;
    if (repo->prunable)
        vec_push(&copy->prunable, member);
    if (tree ? plan_host_path(plan, tree) != NULL : !git_member_is_worktree(member))
        vec_push(&copy->trees, {member, tree});
    else
        vec_push(&copy->hidden, member);
    const char *below = tree ? path_within(tree, copy->path) : NULL;
    const char *first = below ? str_slice(below, strcspn(below, "/")) : NULL;
    if (first && *first && git_file_kind(first) == GIT_FILE_UNKNOWN &&
        path_within(tree, plan->workspace) && plan_writes(plan, tree)) {
        plan_add(plan, (struct mount){MOUNT_WRITE, tree, .why = "a worktree in the git folder"});
        strings_add_once(&copy->mount_points, first);
    }
}

/* Runs that start in one work tree share a copy, so that git's own locks order them. */
static const char *copy_folder(const struct plan *plan, const struct repo_list *members)
{
    const struct git_repo *first = members->at[0];
    vec_each (repo, members)
        first = *repo < first ? *repo : first;
    return strf("%s/" PRIVATE_GIT_DIR "/%.16s",
                links_resolve(plan->links, plan->host->state_dir).path,
                digest_text(first->git_dir));
}

/* A submodule that is not checked out gets a private folder until the run has ended. Otherwise the
 * host's `git status` would enter whatever repository the sandbox put there. */
static void guard_gitlink(struct plan *plan, struct git_private *copy, const char *path)
{
    const char *why = "a submodule that is not checked out";
    struct stat status;
    struct strings names = {0};
    bool exists = lstat(path, &status) == 0;
    if (exists && !S_ISDIR(status.st_mode)) {
        plan_add(plan, (struct mount){MOUNT_PIN, path, .why = why});
    } else if (file_exists(AT_FDCWD, path_join(path, ".git"))) {
        return;
    } else if (copy && exists && list_folder(AT_FDCWD, path, &names) == 0 && !names.count) {
        add_private_row(plan, path, git_private_mount(copy, path), why);
        vec_push(&copy->empty_submodules, path);
    } else {
        plan_add(plan, (struct mount){MOUNT_PROTECT, path, .why = why,
                                      .create = exists ? CREATE_NOTHING : CREATE_PLACEHOLDER});
    }
}

/* With submodule.recurse, git rewrites a submodule's .git file, and dies if it cannot. */
static void copy_gitfile(struct plan *plan, const struct git_private *copy,
                         const struct git_repo *repo)
{
    const char *path = repo->work_tree ? path_join(repo->work_tree, ".git") : NULL;
    size_t size = 0;
    const char *text = path && repo->role == GIT_SUBMODULE && plan_writes(plan, path)
                           ? read_file_exact(AT_FDCWD, path, GITFILE_MAX, &size)
                           : NULL;
    if (text)
        plan_add(plan, (struct mount){MOUNT_WRITE, path, git_private_mount(copy, path), text, size,
                                      CREATE_FILE, .why = "private copy of a submodule's .git file",
                                      .private_copy = true});
}

static struct git_private *add_copy(struct plan *plan, const struct repo_list *members,
                                    size_t given_rows)
{
    const char *path = members->at[0]->git_dir;
    vec_push(&plan->git->copies, {.path = path, .folder = copy_folder(plan, members)});
    struct git_private *copy = &plan->git->copies.at[plan->git->copies.count - 1];
    vec_each (repo, members) {
        add_member(plan, copy, *repo);
        copy_gitfile(plan, copy, *repo);
    }
    add_private_row(plan, path, path_join(copy->folder, PRIVATE_INSIDE), PRIVATE_GIT_WHY);
    plan_add(plan, (struct mount){MOUNT_READ, strf(INSIDE_HOST_GIT "%s", path), path,
                                  .why = "the objects that a private git folder borrows"});
    adapt_rows(plan, copy, given_rows);
    return copy;
}

static void plan_folder(struct plan *plan, const struct repo_list *members, size_t given_rows)
{
    const char *path = members->at[0]->git_dir, *mode = config_value(plan->config, KEY_GIT);
    struct git_private *copy = NULL;
    vec_push(&plan->git->folders, path);
    if (str_eq(mode, "direct") || (plan->workspace_read_only && path_within(path, plan->workspace)))
        return;
    if (plan_writes(plan, path)) {
        bool wanted = !str_eq(mode, "read-only") && user_can_write(plan, path);
        const char *cause = wanted ? obstacle(plan, members) : NULL;
        if (cause)
            plan_notice(plan,
                        "%s is read-only in this run, since %s. To share it as it is, at "
                        "the cost of git's guards, add: git = direct",
                        path, cause);
        if (wanted && !cause)
            copy = add_copy(plan, members, given_rows);
        else
            plan_guard(plan, MOUNT_PROTECT, path, "read-only git folder");
    }
    vec_each (repo, members)
        vec_each (gitlink, &(*repo)->gitlinks)
            guard_gitlink(plan, copy, *gitlink);
}

void git_plan_access(struct plan *plan)
{
    struct git_plan *git = plan->git;
    struct repo_list sorted = {0};
    vec_each (repo, &git->repos)
        vec_push(&sorted, repo);
    vec_sort(&sorted, by_git_dir);
    if (sorted.count)
        git->program = git_find_program(plan->host, plan->links);
    size_t given_rows = plan->mounts.count;
    for (size_t start = 0, end = 0; start < sorted.count; start = end) {
        while (end < sorted.count &&
               path_within(sorted.at[end]->git_dir, sorted.at[start]->git_dir))
            end++;
        plan_folder(plan, &(struct repo_list){sorted.at + start, end - start, 0}, given_rows);
    }
    vec_each (pointer, &git->pointers) {
        struct resolved real = links_resolve(plan->links, *pointer);
        if (plan_writes(plan, *pointer))
            plan_guard(plan, real.links.count && S_ISDIR(real.mode) ? MOUNT_PIN : MOUNT_PROTECT,
                       *pointer, "git's .git file");
    }
}
