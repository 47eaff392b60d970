/* Makes the files read-only that tell the host's git what to run: included configs, the targets of
 * symlinked hooks and, with git = direct, the config and hooks themselves. */
#include <errno.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "policy/git/parts.h"
#include "policy/links.h"

enum { INCLUDES_MAX = 256 };

static void protect(struct plan *plan, const char *path, enum mount_create create, const char *why)
{
    plan_add(plan,
             (struct mount){.kind = MOUNT_PROTECT, .path = path, .create = create, .why = why});
}

/* Keeps the symlinks in the path of one of git's files from being replaced. */
static void pin_links(struct plan *plan, const struct resolved *real)
{
    vec_each (link, &real->links)
        if (plan_writes(plan, link->path))
            plan_add(plan, (struct mount){.kind = MOUNT_PIN, .path = link->path, .why = "git"});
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
        pin_links(plan, &real);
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
    pin_links(plan, &real);
    if (real.exists && guard_linked_hooks(plan, real.path) < 0)
        return -1;
    enum mount_create create = real.links.count ? CREATE_PLACEHOLDER : CREATE_FOLDER;
    if (plan_writes(plan, real.path))
        protect(plan, real.path, real.exists ? CREATE_NOTHING : create, "git hooks");
    return 0;
}

/* Makes a config file read-only. If it is missing, the exit review checks it instead. */
static int guard_config(struct plan *plan, struct git_source *source, const char *writable_root)
{
    struct resolved real = links_resolve(plan->links, source->path);
    if (source->error == EFBIG)
        return fail("%s", source->problem);
    if (source->error == EACCES && plan_writes(plan, real.path))
        return git_fail_closed(source->path);
    source->writable_root =
        writable_root ? writable_root
                      : links_writable_root(plan->links, real.suspect ? real.suspect : real.path);
    pin_links(plan, &real);
    if (!plan_writes(plan, real.path))
        return 0;
    strings_add_once(&plan->git->includes, real.path);
    if (real.exists)
        plan_guard(plan, MOUNT_PROTECT, real.path, "git configuration");
    return 0;
}

struct including {
    struct plan *plan;
    int files;
};

/* The host's git would read any included file, so the launch follows and guards them all. */
static int guard_include(void *context, const struct git_source *from, const char *value,
                         struct git_source **included)
{
    struct including *including = context;
    struct plan *plan = including->plan;
    if (++including->files > INCLUDES_MAX)
        return fail("%s leads to more than %d included files; remove some", from->path,
                    INCLUDES_MAX);
    *included = git_source_read(git_setting_path(plan, value, path_parent(from->path)), true);
    return guard_config(plan, *included, from->writable_root);
}

static int guard_with_includes(struct plan *plan, struct git_source *source)
{
    return guard_config(plan, source, NULL) < 0
               ? -1
               : git_follow_includes(source, guard_include, &(struct including){.plan = plan});
}

/* The system's and the user's files, in git's order. */
static int guard_user_configs(struct plan *plan, struct git_sources *sources)
{
    const struct strings *env = &plan->host->env;
    const char *system = env_get(env, "GIT_CONFIG_SYSTEM");
    const char *global = env_get(env, "GIT_CONFIG_GLOBAL");
    const char *no_system = env_get(env, "GIT_CONFIG_NOSYSTEM");
    if (!system)
        system = "/etc/gitconfig";
    const char *const paths[] = {
        no_system && git_value_true(no_system) ? NULL : system,
        global ? NULL : user_config_file(plan, "git", "config"),
        global ? global : path_join(plan->host->home, ".gitconfig"),
    };
    array_each (given, paths) {
        if (!*given || !**given || str_eq(*given, "/dev/null"))
            continue;
        struct git_source *source = git_source_read(path_join(plan->host->cwd, *given), true);
        if (guard_with_includes(plan, source) < 0)
            return -1;
        vec_push(sources, source);
    }
    return 0;
}

static int guard_repo_config(struct plan *plan, const struct git_repo *repo,
                             struct git_source *source, struct git_config *effective)
{
    if (guard_with_includes(plan, source) < 0)
        return -1;
    if (repo == plan->git->repos.at)
        vec_push(&plan->git->configs, source);
    git_source_flatten(plan, source, repo->git_dir, effective);
    return 0;
}

/* A hooksPath in the work tree is the project's own code: it stays writable, and is reviewed. */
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

/* If a run sets up a filter such as git-crypt's, only its "required" reaches the host. */
static void note_filters(struct plan *plan, const struct git_repo *repo,
                         const struct git_config *effective)
{
    vec_each (entry, &effective->entries) {
        if (git_key_in(entry->key, LIST("filter.*.clean", "filter.*.process")))
            strings_add_once(&plan->git->filters, git_key_split(entry->key).subsection);
        if (!git_key_matches(entry->key, "filter.*.required") ||
            !git_config_true(effective, entry->key))
            continue;
        const char *name = git_key_split(entry->key).subsection;
        if (!git_config_get(effective, strf("filter.%s.clean", name)) &&
            !git_config_get(effective, strf("filter.%s.process", name)))
            plan_notice(plan,
                        "%s requires the git filter '%s', which is not set up, so git refuses "
                        "that filter's files. Set it up on the host",
                        repo->common_dir, name);
    }
}

static int guard_repo(struct plan *plan, struct git_repo *repo, struct git_config *effective)
{
    bool linked = !str_eq(repo->git_dir, repo->common_dir);
    const char *own_config = path_join(repo->git_dir, "config.worktree");
    if (require_work_tree_open(plan, repo) < 0)
        return -1;
    if (!linked && guard_hooks(plan, path_join(repo->git_dir, "hooks")) < 0)
        return -1;
    if (guard_repo_config(plan, repo, repo->config, effective) < 0)
        return -1;
    if (file_exists(AT_FDCWD, own_config) &&
        guard_repo_config(plan, repo, git_source_read(own_config, true), effective) < 0)
        return -1;
    note_filters(plan, repo, effective);
    const char *push = git_config_get(effective, "push.default");
    plan->git->pushes_upstream |= str_eq(push, "upstream") || str_eq(push, "tracking");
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

int git_guard_repos(struct plan *plan, struct git_sources *user, struct git_config *effective)
{
    if (guard_user_configs(plan, user) < 0)
        return -1;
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
