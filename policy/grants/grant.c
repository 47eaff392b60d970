#include "policy/grants/grant.h"

#include <fnmatch.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/plan.h"
#include "policy/git/program.h"
#include "policy/keys.h"
#include "policy/plan/guarded.h"
#include "policy/plan/parts.h"
#include "policy/plan/published.h"

struct grants grants_published(const cJSON *plan)
{
    struct grants grants = {0};
    for (const cJSON *item = json_first(plan, "grants"); item; item = item->next) {
        struct plan covered = {0};
        plan_add_published(&covered, json_first(item, "covered"));
        int key = key_find(json_string(item, "key"));
        if (key >= 0)
            vec_push(&grants,
                     {(enum key)key, json_copy(item, "value"), json_copy(item, "path"),
                      json_copy(item, "identity"), json_strings(item, "inner"), covered.mounts});
    }
    return grants;
}

void grants_republish(cJSON *plan, const struct grants *grants)
{
    cJSON *array = cJSON_CreateArray();
    cJSON_ReplaceItemInObject(plan, "grants", array);
    vec_each (grant, grants) {
        cJSON *item = json_append_object(array);
        json_add_string(item, "key", config_key_name(grant->key));
        json_add_string(item, "value", grant->value);
        if (!grant->path)
            continue;
        json_add_string(item, "path", grant->path);
        json_add_string(item, "identity", grant->identity);
        json_add_strings(item, "inner", &grant->inner);
        cJSON *covered = cJSON_AddArrayToObject(item, "covered");
        vec_each (row, &grant->covered)
            cJSON_AddItemToArray(covered, mount_json(row));
    }
}

struct mounts rows_within(const struct plan *plan, const char *path)
{
    struct mounts rows = {0};
    vec_each (row, &plan->mounts)
        if (path_within(row->path, path))
            vec_push(&rows, *row);
    return rows;
}

void rows_replace(struct plan *plan, const char *path, const struct mounts *rows)
{
    struct mounts old = plan->mounts;
    plan->mounts = (struct mounts){0};
    vec_each (row, &old)
        if (path_compare(row->path, path) < 0)
            plan_add(plan, *row);
    vec_each (row, rows)
        plan_add(plan, *row);
    vec_each (row, &old)
        if (path_compare(row->path, path) > 0 && !path_within(row->path, path))
            plan_add(plan, *row);
}

/* ---- What cannot be done in a running sandbox ---- */

static bool may_match_below(const struct pattern *pattern, const char *path)
{
    struct strings names = str_split(path, "/");
    for (size_t i = 0; i < names.count && i < pattern->steps.count; i++) {
        const char *step = pattern->steps.at[i];
        if (str_eq(step, "**"))
            return true;
        if (!str_eq(step, names.at[i]) && fnmatch(step, names.at[i], 0) != 0)
            return false;
    }
    return pattern->steps.count > names.count;
}

/* A process that is in a folder when a new mount covers it stays in the old one, where no guard is
 * renewed any more. That is safe only if the old one is read-only and hides nothing. */
static int check_covered(const struct plan *live, const struct plan *after, const char *path)
{
    const struct mount *around = plan_mount_at(live, path);
    if (around->kind == MOUNT_HIDE || around->kind == MOUNT_LINK || around->private_copy ||
        plan_base_at(live, path)->private_copy)
        return fail("it lies in %s (%s)", around->path, around->why);
    bool shown = str_eq(plan_host_path(live, path), path);
    struct mounts covered = rows_within(live, path);
    vec_each (row, &covered) {
        if (row->kind == MOUNT_WRITE || row->kind == MOUNT_SCRATCH || row->kind == MOUNT_HIDE)
            return fail("it holds %s (%s)", row->path, row->why);
        shown = shown || mount_shows_host(row);
    }
    struct patterns patterns = guarded_patterns(after, false);
    vec_each (pattern, &patterns)
        if (shown && pattern->key == KEY_HIDE && may_match_below(pattern, path))
            return fail("it is in view already, and %s applies in it", pattern->why);
    return 0;
}

static int check_rows(const struct mounts *rows, const char *path)
{
    if (!rows->count || !str_eq(rows->at->path, path) || !mount_shows_host(rows->at))
        return fail("it would not be a mount of its own");
    vec_each (row, rows) {
        bool plain = mount_shows_host(row) ? str_eq(row->source, row->path) : mount_is_guard(row);
        bool made =
            row->create == CREATE_PLACEHOLDER || (row->create && !file_exists(AT_FDCWD, row->path));
        bool filled = row->kind == MOUNT_HIDE && row[1].path && path_within(row[1].path, row->path);
        if (!plain || made || filled)
            return fail("%s (%s) is set up only by a launch", row->path, row->why);
    }
    return 0;
}

/* The launch notes which programs there were, and which of them it may run itself. */
static int check_search_path(const struct plan *plan, const char *path)
{
    struct strings entries = str_split(host_path(plan->host), ":");
    vec_each (entry, &entries) {
        struct resolved folder = links_resolve(
            &(struct links){0}, path_join(plan->host->cwd, host_path_entry(plan->host, *entry)));
        bool within = path_within(folder.path, path) || str_eq(path_parent(path), folder.path);
        vec_each (link, &folder.links)
            within = within || path_within(link->path, path);
        if (within)
            return fail("%s is on PATH", *entry);
    }
    return 0;
}

/* The warden goes on running the git that the launch chose. */
static int check_git(const struct plan *before, const char *path)
{
    const char *git = git_find_program(before->host, before->links);
    return git && path_within(git, path) ? fail("this run's commits are carried by %s", git) : 0;
}

static bool has_row(const struct plan *plan, const struct mount *wanted)
{
    vec_each (row, &plan->mounts)
        if (row->kind == wanted->kind && str_eq(row->path, wanted->path))
            return true;
    return false;
}

int grant_addition(struct addition *addition, const struct plan *live, const struct plan *before,
                   const struct plan *after, const char *path)
{
    const struct agent *owner = folder_agent(after, path);
    struct mounts rows = rows_within(after, path);
    if (owner)
        return fail("it belongs to %s's state", owner->name);
    if (check_covered(live, after, path) < 0 || check_rows(&rows, path) < 0 ||
        (rows.at->kind == MOUNT_WRITE &&
         (check_search_path(after, path) < 0 || check_git(before, path) < 0)))
        return -1;
    vec_each (row, &rows)
        if (row != rows.at && row->kind == MOUNT_WRITE)
            return fail("it holds %s (%s)", row->path, row->why);

    *addition = (struct addition){.tree = {.host = after->host, .config = after->config}};
    vec_each (row, &rows)
        plan_add(&addition->tree, *row);
    vec_each (row, &after->mounts) {
        if (path_within(row->path, path) || (row->kind != MOUNT_LINK && !mount_is_guard(row)) ||
            has_row(live, row) || has_row(before, row))
            continue;
        if (mount_is_guard(row) && plan_host_path(live, row->path))
            return fail("%s would need a guard (%s)", row->path, row->why);
        if (row->kind == MOUNT_LINK && str_eq(row->why, rows.at->why) &&
            !rows_within(live, row->path).count)
            vec_push(&addition->links, *row);
    }
    return 0;
}

/* ---- The exit review ---- */

static void keep_within(struct strings *paths, const char *folder)
{
    struct strings kept = {0};
    vec_each (path, paths)
        if (path_within(*path, folder))
            vec_push(&kept, *path);
    *paths = kept;
}

struct plan grant_review_plan(const struct plan *after, const struct addition *addition)
{
    const char *path = addition->tree.mounts.at->path;
    struct git_plan *git = arena_alloc(sizeof *git);
    *git = *after->git;
    git->repos = (struct git_repos){0};
    vec_each (repo, &after->git->repos)
        if (path_within(repo->git_dir, path) ||
            (repo->work_tree && path_within(repo->work_tree, path)))
            vec_push(&git->repos, *repo);
    struct strings *const lists[] = {&git->found, &git->searched_trees, &git->searched_folders,
                                     &git->includes, &git->absent_hooks};
    array_each (list, lists)
        keep_within(*list, path);

    struct plan part = *after;
    part.mounts = addition->tree.mounts;
    part.index = addition->tree.index;
    part.git = git;
    part.state = NULL;
    return part;
}
