#include "policy/review/known.h"

#include <fnmatch.h>
#include <limits.h>

#include "policy/agent_review.h"
#include "policy/base/path.h"
#include "policy/entry.h"
#include "policy/git/plan.h"
#include "policy/links.h"
#include "policy/state/plan.h"

#define SHELL "run by direnv or mise"
#define EDITOR "editor tasks or settings"
#define CI "CI workflow"
#define HOOKS "git hook"

/* In a project, beside those of each agent. */
static const struct known_paths project_paths[] = {
    {SHELL,
     LIST(".envrc", "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml",
          ".miserc.toml", ".tool-versions", ".rtx.toml", ".rtx.local.toml"),
     .reach = REACH_FILE},
    {SHELL, LIST(".", ".config"), REACH_TREE, .pattern = "?(.)@(mise|miserc)?(.*).toml"},
    {SHELL, LIST("mise"), REACH_TREE, .pattern = "config?(.*).toml"},
    {SHELL, LIST(".mise", ".config/mise", "mise/conf.d", "mise/tasks", "mise-tasks", ".mise-tasks"),
     .reach = REACH_TREE},
    {EDITOR, LIST(".vscode", ".zed", ".helix", ".run", ".idea/runConfigurations"),
     .reach = REACH_TREE},
    {EDITOR,
     LIST(".cursor/mcp.json", ".cursor/hooks.json", ".idea/watcherTasks.xml", ".nvim.lua", ".exrc",
          ".dir-locals.el"),
     .reach = REACH_FILE},
    {EDITOR, LIST("."), REACH_TREE, .pattern = "*.code-workspace"},
    {"dev container", LIST(".devcontainer", ".devcontainer.json"), .reach = REACH_TREE},
    {CI,
     LIST(".github/workflows", ".github/actions", ".gitlab-ci.yml", ".gitlab/ci", ".circleci",
          ".forgejo/workflows", ".gitea/workflows", ".buildkite", ".travis.yml", "Jenkinsfile",
          "azure-pipelines.yml", "bitbucket-pipelines.yml"),
     .reach = REACH_TREE},
    {HOOKS,
     LIST(".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml", ".husky",
          "lefthook.yml", "lefthook-local.yml", ".lefthook", ".lefthook-local", ".config/lefthook",
          ".config/lefthook-local"),
     .reach = REACH_TREE},
    {HOOKS, LIST(".", ".config"), REACH_TREE,
     .pattern = "?(.)lefthook?(-local).@(yml|yaml|toml|json|jsonc)"},
    {AGENT_CODE, LIST(".agents/skills", ".agents/plugins"), .reach = REACH_TREE},
};

struct known_rows VEC(const struct known_paths *);

static struct known_rows project_rows(void)
{
    struct known_rows rows = {0};
    array_each (known, project_paths)
        vec_push(&rows, known);
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        for (const struct known_paths *known = agent->review->in_project; known && known->what;
             known++)
            vec_push(&rows, known);
    return rows;
}

static void watch_known(struct baseline *baseline, const char *folder,
                        const struct known_paths *known, const char *path)
{
    baseline_watch(
        baseline, folder,
        (struct watch){path, known->what, known->reach, known->content, .pattern = known->pattern});
}

static void fill_table(struct baseline *baseline)
{
    struct known_rows rows = project_rows();
    vec_each (row, &rows) {
        const struct known_paths *known = *row;
        for (const char *const *path = known->paths; *path; path++)
            vec_push(&baseline->table,
                     {*path, known->what, known->reach, known->content, .pattern = known->pattern});
    }
}

/* What a project's own folder must hold for a row to find anything: the first name of its path, or
 * a match of its pattern. Null if the listing shows that it does not. */
static const char *first_name(const struct folder_names *names, const struct watch *row)
{
    char name[NAME_MAX + 1] = "";
    if (row->pattern && str_eq(row->path, "."))
        return folder_lacks(names, row->pattern, true) ? NULL : row->pattern;
    size_t size = strcspn(row->path, "/");
    memcpy(name, row->path, size < NAME_MAX ? size : NAME_MAX);
    return folder_lacks(names, name, false) ? NULL : str_slice(row->path, size);
}

/* One listing spares a system call and a record for each of the many names that are absent. */
static void watch_project(struct baseline *baseline, const char *folder)
{
    if (!path_within_any(folder, &baseline->scope.roots))
        return;
    struct folder_names names = inspect_names(folder);
    struct project project = {.folder = folder};
    vec_each (row, &baseline->table) {
        const char *name = first_name(&names, row);
        if (!name)
            continue;
        strings_add_once(&project.present, name);
        baseline_watch(baseline, folder, *row);
    }
    vec_push(&baseline->projects, project);
}

void known_add_appeared(struct baseline *baseline)
{
    vec_each (project, &baseline->projects) {
        struct folder_names names = inspect_names(project->folder);
        vec_each (row, &baseline->table) {
            const char *name = first_name(&names, row);
            struct watch watch = *row;
            if (!name || strings_has(&project->present, name))
                continue;
            watch.path = path_clean(path_join(project->folder, row->path));
            vec_push(&baseline->watches, watch);
        }
    }
}

/* A path of the table, in the folder where the agent's variable has moved it. */
static void watch_moved(struct baseline *baseline, const struct plan *plan,
                        const struct known_paths *known, const char *path)
{
    const char *rest = path_within(path, plan->request.agent->state_usual);
    if (rest)
        watch_known(baseline, plan->state->root, known, *rest ? rest : ".");
}

static void watch_state(struct baseline *baseline, const struct plan *plan)
{
    bool shared = plan->state && plan->state->shared;
    bool moved = shared && agent_state_is_moved(plan->request.agent, plan->host);
    struct strings writable = {0};
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        for (const struct agent_state *state = agent->state; state->path; state++)
            if ((agent == plan->request.agent && shared && !moved) ||
                path_within_any(path_join(plan->host->home, state->path), &baseline->scope.roots))
                vec_push(&writable, state->path);
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        for (const struct known_paths *known = agent->review->in_home; known && known->what;
             known++)
            for (const char *const *path = known->paths; *path; path++) {
                if (path_within_any(*path, &writable))
                    watch_known(baseline, plan->host->home, known, *path);
                else if (moved)
                    watch_moved(baseline, plan, known, *path);
            }
}

/* The entry-point guard keeps these from changing, where it can. */
static void watch_entry_points(struct baseline *baseline, const struct plan *plan)
{
    struct strings names = entry_names(), folders = entry_folders_ahead(plan->host);
    vec_each (folder, &folders)
        if (path_within_any(path_clean(*folder), &baseline->scope.roots))
            vec_each (name, &names)
                baseline_watch(baseline, "/",
                               (struct watch){path_join(*folder, *name),
                                              .what = "ahead of the sandbox's wrapper on PATH"});
}

static void watch_git(struct baseline *baseline, const struct git_plan *git)
{
    vec_each (repo, &git->repos) {
        if (repo->role == GIT_TOP && repo->work_tree)
            watch_project(baseline, repo->work_tree);
        if (repo->hooks_path && !scope_guards(&baseline->scope, repo->hooks_path))
            baseline_watch(baseline, "/",
                           (struct watch){repo->hooks_path, HOOKS, .reach = REACH_TREE});
    }
}

static bool is_guard(const struct mount *row)
{
    return mount_is_guard(row) || row->private_copy;
}

void known_watch(struct baseline *baseline, const struct plan *plan)
{
    fill_table(baseline);
    if (plan->git)
        watch_git(baseline, plan->git);
    const char *top = plan->git && plan->git->repos.count ? plan->git->repos.at[0].work_tree : NULL;
    if (!str_eq(plan->workspace, top))
        watch_project(baseline, plan->workspace);
    if (!str_eq(plan->cwd, plan->workspace))
        watch_project(baseline, plan->cwd);
    watch_state(baseline, plan);
    watch_entry_points(baseline, plan);
    vec_each (row, &plan->mounts)
        if (plan->nested_namespaces && is_guard(row) && row->create != CREATE_PLACEHOLDER)
            baseline_watch(baseline, "/",
                           (struct watch){row->path, "guarded path", .reach = REACH_INODE});
    seen_free(&baseline->watched);
}

static bool row_matches(const struct known_paths *known, const char *name, const char *path,
                        bool link)
{
    /* A symlink in place of a folder above a known path decides what is found there. */
    if (link && path_within(name, path))
        return true;
    if (known->pattern)
        return str_eq(path_parent(path), name) &&
               !fnmatch(known->pattern, path_name(path), FNM_EXTMATCH);
    return known->reach == REACH_FILE ? str_eq(path, name) : path_within(path, name) != NULL;
}

struct watch known_match(const char *path, bool link, const char **rest)
{
    for (*rest = path;; *rest = strchr(*rest, '/') + 1) {
        ARENA_SCOPE;
        struct known_rows rows = project_rows();
        vec_each (row, &rows) {
            const struct known_paths *known = *row;
            /* A CI service reads only a repository's top, and the baseline has the package folders.
             */
            if (known->reach == REACH_BULK ? *rest == path
                                           : *rest != path && str_eq(known->what, CI))
                continue;
            for (const char *const *name = known->paths; *name; name++)
                if (row_matches(known, *name, *rest, link))
                    return (struct watch){.what = known->what, .content = known->content};
        }
        if (!strchr(*rest, '/'))
            return (struct watch){0};
    }
}

struct scope known_scope(const struct plan *plan)
{
    struct scope scope = {.home = plan->host->home};
    const char *own = links_resolve(plan->links, plan->host->state_dir).path;
    vec_each (row, &plan->mounts)
        if (row->kind == MOUNT_WRITE && !path_within(row->source, own))
            vec_push(&scope.roots, row->source);
    vec_push(&scope.places, plan->workspace);
    for (const char *at = plan->cwd; path_within(at, plan->workspace) && strlen(at) > 1;
         at = path_parent(at))
        strings_add_once(&scope.places, at);
    if (!plan->git)
        return scope;
    vec_each (repo, &plan->git->repos) {
        if (repo->work_tree)
            vec_push(&scope.places, repo->work_tree);
        vec_push(&scope.git_dirs, repo->git_dir);
        if (repo->hooks_path)
            strings_add_once(&scope.hooks_paths, repo->hooks_path);
    }
    vec_each (folder, &plan->git->found)
        vec_push(&scope.places, *folder);
    scope.searched_trees = plan->git->searched_trees;
    scope.searched_folders = plan->git->searched_folders;
    vec_each (path, &plan->git->includes)
        if (plan->nested_namespaces || plan_writes(plan, *path))
            vec_push(&scope.includes, *path);
    scope.absent_hooks = plan->git->absent_hooks;
    vec_each (copy, &plan->git->copies)
        if (!path_within_any(copy->path, &scope.roots))
            vec_push(&scope.roots, copy->path);
    /* With nested namespaces a sandbox can put another folder in a git folder's place. */
    if (!plan->nested_namespaces)
        scope.guarded = plan->git->folders;
    return scope;
}
