#include "policy/state/plan.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/plan.h"
#include "policy/credentials/slots.h"
#include "policy/git/plan.h"
#include "policy/plan/locks.h"
#include "policy/plan/parts.h"
#include "policy/state/stamp.h"

/* Under its own name in the state folder, an agent would take the file for another profile's. */
#define IN_HOME_PREFIX "home"

static const struct state_table *table_of(const struct plan *plan)
{
    return plan->request.agent->table;
}

static bool is_guarded(const struct plan *plan, enum mount_kind kind, const char *path)
{
    vec_each (row, &plan->mounts) {
        /* The state is shown although a folder above it is guarded, as any deeper row is. */
        bool above =
            path_within(plan->state->root, row->path) && !str_eq(plan->state->root, row->path);
        if (row->kind == kind && !above && path_within(path, row->path))
            return true;
    }
    return false;
}

static bool describe_item(struct state_item *item, const struct plan *plan,
                          const struct state_row *row, const char *name)
{
    const struct state_plan *state = plan->state;
    bool in_home = row->in_home && !agent_state_is_moved(plan->request.agent, plan->host);
    const char *shown =
        path_join(in_home ? plan->home : path_join(state->root, state->folder), name);
    struct resolved real = links_resolve(plan->links, shown);
    *item = (struct state_item){
        .row = row,
        .kind = row->kind,
        .name = in_home ? strf(IN_HOME_PREFIX "%s", name) : path_within(shown, state->root),
        .host = real.path,
        .shown = shown,
        .read_only =
            is_guarded(plan, MOUNT_PROTECT, real.path) || plan_lock_against(plan, real.path, true),
    };
    return !real.suspect && !is_guarded(plan, MOUNT_HIDE, real.path) &&
           !plan_lock_against(plan, real.path, false) &&
           !(real.links.count && folder_objection(plan, real.path));
}

bool state_item_at(struct state_item *item, struct plan *plan, const struct state_row *row,
                   const char *name)
{
    if (describe_item(item, plan, row, name))
        return true;
    struct resolved real = links_resolve(plan->links, item->shown);
    if (real.suspect)
        plan_doubt(plan, MOUNT_READ, real.suspect, real.path);
    return false;
}

struct slots state_slots(const struct plan *plan, const struct state_item *item)
{
    return logins_stay_outside(plan) && item->row->name
               ? slots_of_file(table_of(plan)->providers, item->row->name)
               : (struct slots){0};
}

/* Null for a file that does not parse: nobody can tell what in it is secret. */
static const char *with_stand_ins(const struct slots *slots, const char *text)
{
    AUTO_JSON cJSON *json = json_parse(text, strlen(text), "a login");
    struct filled_slots found = slots_find(slots, NULL, json);
    vec_each (one, &found)
        cJSON_SetValuestring(one->node, slot_stand_in(one));
    return json ? json_bytes(json, true) : NULL;
}

static void add_run_copy(struct plan *plan, struct state_item item, const char *why)
{
    const char *copy = path_join(STATE_RUN_DIR, path_name(item.name));
    item.stamp = stamp_at(AT_FDCWD, item.host);
    const char *content = plan_read(plan, item.host);
    struct slots slots = state_slots(plan, &item);
    if (content && slots.count && !(content = with_stand_ins(&slots, content)))
        item.stamp = 0; /* so that the warden tries, and says what is wrong */
    plan_add(plan, (struct mount){MOUNT_SCRATCH, STATE_RUN_DIR, .why = why});
    if (content) {
        plan_add(plan, (struct mount){MOUNT_COPY, copy, .content = content, .why = why});
        plan_add(plan, (struct mount){MOUNT_COPY, strf("%s" STATE_AGREED, copy), .content = content,
                                      .why = why});
    }
    vec_push(&plan->state->items, item);
}

void state_plan_mirrors(struct plan *plan)
{
    for (const struct state_row *row = table_of(plan)->rows; row->name; row++) {
        struct state_item item;
        struct stat status;
        if (!row->saved_by_rename || !state_item_at(&item, plan, row, row->name))
            continue;
        const struct mount *shown = plan_mount_at(plan, item.host);
        const char *why = shown->why, *copy = path_join(STATE_RUN_DIR, row->name);
        /* The warden must not change a file that the sandbox could not have changed. */
        if (shown->kind != MOUNT_WRITE || !str_eq(shown->path, item.host) ||
            plan_host_path(plan, path_parent(item.host)) || lstat(item.host, &status) < 0 ||
            status.st_uid != plan->host->uid)
            continue;
        item.kind = STATE_MIRROR;
        add_run_copy(plan, item, why);
        /* The file stays a writable row, which is what the exit review and verify go by. */
        plan_add(plan, (struct mount){MOUNT_WRITE, strf("%s.host", copy), item.host, .why = why});
        plan_add(plan, (struct mount){MOUNT_LINK, item.host, copy, .why = why});
    }
}

static void add_settings(struct plan *plan, struct state_item item, const char *why)
{
    const char *inside = path_join(plan->state->root, item.name);
    if (!str_eq(inside, item.shown)) {
        plan_add(plan, (struct mount){MOUNT_LINK, item.shown, inside, .why = why});
    } else if (item.read_only && !item.row->in_home && file_exists(AT_FDCWD, item.host) &&
               !state_slots(plan, &item).count) {
        plan_add(plan, (struct mount){MOUNT_READ, inside, item.host, .why = why});
        return;
    }
    vec_push(&plan->state->items, item);
}

/* The lock files name every project that an editor has open, and hold its token. */
static void add_ide(struct plan *plan, const char *why)
{
    const struct agent *agent = plan->request.agent;
    const char *inside = path_join(plan->state->root, agent->table->ide);
    struct resolved real = links_resolve(
        plan->links, path_join(path_join(plan->home, agent->state_usual), agent->table->ide));
    if (config_on(plan->config, KEY_IDE) && real.exists && !real.suspect)
        plan_add(plan, (struct mount){MOUNT_READ, inside, real.path, .why = why});
    else
        plan_add(plan, (struct mount){MOUNT_SEALED, inside, .why = why});
}

void state_plan_workspace(struct plan *plan, const char *why)
{
    const struct state_plan *state = plan->state;
    plan_add(plan, (struct mount){MOUNT_WRITE, state->root, path_join(state->store, STATE_FILES),
                                  .create = CREATE_FOLDER, .why = why});
    for (const struct state_row *row = table_of(plan)->rows; row->name; row++) {
        struct state_item item;
        if (row->kind == STATE_LOGIN && state_item_at(&item, plan, row, row->name))
            add_run_copy(plan, item, why);
        if (row->kind == STATE_SETTINGS && state_item_at(&item, plan, row, row->name))
            add_settings(plan, item, why);
    }
    state_plan_setup(plan, why);
    if (table_of(plan)->ide)
        add_ide(plan, why);
}

struct strings state_project_folders(const struct plan *plan)
{
    struct strings folders = strings_from(LIST(plan->workspace));
    strings_add_once(&folders, plan->cwd);
    const struct git_repo *repo = plan->git && plan->git->repos.count ? plan->git->repos.at : NULL;
    if (!repo || !repo->work_tree || !path_within(plan->cwd, repo->work_tree))
        return folders;
    strings_add_once(&folders, repo->work_tree);
    if (str_eq(path_name(repo->common_dir), ".git"))
        strings_add_once(&folders, path_parent(repo->common_dir));
    return folders;
}

static const char *for_project(const struct plan *plan, const char *text, const char *folder)
{
    const char *at = strchr(text, '@');
    return at ? strf("%.*s%s%s", (int)(at - text), text, table_of(plan)->project_name(folder),
                     at + 1)
              : text;
}

static void add_project_item(struct state_items *items, const struct plan *plan,
                             const struct state_row *row, const char *folder)
{
    struct state_item item;
    if (!describe_item(&item, plan, row, for_project(plan, row->name, folder)))
        return;
    vec_each (known, items)
        if (str_eq(known->name, item.name))
            return;
    for (const char *const *pattern = row->only; pattern && *pattern; pattern++)
        vec_push(&item.only, for_project(plan, *pattern, folder));
    vec_push(items, item);
}

/* What a mount, a guard or a deeper item covers is not this item's. */
static struct strings skipped_below(const struct plan *plan, const struct state_items *items,
                                    const struct state_item *item)
{
    struct strings skip = {0};
    const char *inside = path_join(plan->state->root, item->name), *rest;
    vec_each (path, &item->skip)
        strings_add_once(&skip, *path);
    vec_each (row, &plan->mounts)
        if (row->kind != MOUNT_PIN && (rest = path_within(row->path, inside)) && *rest)
            strings_add_once(&skip, rest);
    vec_each (other, items)
        if ((rest = path_within(path_join(plan->state->root, other->name), inside)) && *rest)
            strings_add_once(&skip, rest);
    return skip;
}

struct state_items state_all_items(const struct plan *plan)
{
    struct state_items items = {0};
    vec_each (item, &plan->state->items)
        vec_push(&items, *item);
    if (plan->state->shared)
        return items;
    struct strings folders = state_project_folders(plan);
    for (const struct state_row *row = table_of(plan)->rows; row->name; row++)
        vec_each (folder, &folders)
            if (row->kind == STATE_MEMORY ||
                ((row->kind == STATE_CONVERSATIONS || row->kind == STATE_HISTORY) &&
                 (str_eq(*folder, plan->workspace) || str_eq(*folder, plan->cwd))))
                add_project_item(&items, plan, row, *folder);
    vec_each (item, &items)
        if (item->kind != STATE_SETTINGS && !state_is_per_run(item->kind))
            item->skip = skipped_below(plan, &items, item);
    return items;
}
