/* Decides how the user's skills, hooks and plugins get into a workspace's state. What is small is
 * copied, so that the agent can edit it. The rest is mounted read-only, so that neither a launch's
 * time nor the disk use grows with it. */
#include <fnmatch.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/plan/parts.h"
#include "policy/state/plan.h"

enum {
    PART_ENTRIES = 300, /* of one skill, say */
    PART_BYTES = 2 << 20,
    ALL_ENTRIES = 1000,
    ALL_BYTES = 8 << 20,
    LOOKS_MAX = 2500,
    MOUNTS_MAX = 100,
};

struct size {
    long entries, bytes;
};

struct planner {
    struct plan *plan;
    const char *why;
    struct size room;
    long looks, mounts;
};

static bool matches(const char *const *patterns, const char *name)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_PERIOD) == 0)
            return true;
    return false;
}

/* Takes a tree out of the room; false as soon as it does not fit. */
static bool fits(struct planner *planner, const char *path, struct size *room)
{
    struct stat status;
    struct strings names = {0};
    if (planner->looks-- <= 0)
        return false;
    if (lstat(path, &status) < 0)
        return true;
    room->entries--;
    room->bytes -= S_ISREG(status.st_mode) ? status.st_size : 0;
    if (S_ISDIR(status.st_mode))
        list_folder(AT_FDCWD, path, &names);
    if (room->entries < (long)names.count || room->bytes < 0)
        return false;
    vec_each (name, &names)
        if (!fits(planner, path_join(path, *name), room))
            return false;
    return true;
}

static bool take_room(struct planner *planner, const char *path)
{
    struct size *all = &planner->room;
    const struct size start = {all->entries < PART_ENTRIES ? all->entries : PART_ENTRIES,
                               all->bytes < PART_BYTES ? all->bytes : PART_BYTES};
    struct size left = start;
    if (!fits(planner, path, &left))
        return false;
    all->entries -= start.entries - left.entries;
    all->bytes -= start.bytes - left.bytes;
    return true;
}

/* The user's guard on this path, or else one below it. */
static const struct mount *guard_within(const struct plan *plan, const char *path)
{
    const struct mount *found = NULL;
    vec_each (row, &plan->mounts)
        if ((row->kind == MOUNT_HIDE || row->kind == MOUNT_PROTECT) &&
            path_within(row->path, path) &&
            (!found ||
             (str_eq(row->path, path) && (row->kind == MOUNT_HIDE || !str_eq(found->path, path)))))
            found = row;
    return found;
}

static void place(struct planner *planner, struct state_item *item, const char *rest, int levels)
{
    struct plan *plan = planner->plan;
    const char *host = path_join(item->host, rest);
    const struct mount *guard = guard_within(plan, host);
    bool guarded = guard && str_eq(guard->path, host), split = guard && !guarded;
    struct stat status;
    struct strings names = {0};
    if (lstat(host, &status) < 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) ||
        strings_has(&item->skip, rest))
        return;
    if (guarded && guard->kind == MOUNT_HIDE) {
        vec_push(&item->skip, rest);
        return;
    }
    if (!guard && !item->read_only && !item->row->packages && take_room(planner, host))
        return;
    if (S_ISDIR(status.st_mode) && (split || (levels > 0 && !guarded && !item->read_only)) &&
        list_folder(AT_FDCWD, host, &names) == 0 &&
        (split || (long)names.count <= planner->mounts)) {
        vec_each (name, &names)
            place(planner, item, *rest ? path_join(rest, *name) : *name, levels - 1);
        return;
    }
    planner->mounts--;
    vec_push(&item->skip, rest);
    plan_add(plan, (struct mount){
                       MOUNT_READ, path_join(path_join(plan->state->root, item->name), rest), host,
                       .why = guarded ? guard->why : strf("%s, too large to copy", planner->why)});
}

/* A file or folder by itself, wherever the host's symlink leads. */
static void add_part(struct planner *planner, const struct state_row *row, const char *name,
                     int levels)
{
    struct state_item item;
    if (!state_item_at(&item, planner->plan, row, name))
        return;
    for (const char *const *path = row->skip; path && *path; path++) {
        const char *rest = path_within(*path, name);
        if (rest)
            vec_push(&item.skip, rest);
    }
    place(planner, &item, "", levels);
    if (!row->packages)
        plan_linked_files(planner->plan, item.host, planner->why);
    if (!strings_has(&item.skip, ""))
        vec_push(&planner->plan->state->items, item);
}

static void add_chosen(struct planner *planner, const struct state_row *row)
{
    struct state_item item;
    struct strings names = {0};
    if (!state_item_at(&item, planner->plan, row, row->name))
        return;
    item.only = strings_from(row->only);
    item.skip = strings_from(row->skip);
    list_folder(AT_FDCWD, item.host, &names);
    vec_each (name, &names) {
        const char *host = path_join(item.host, *name);
        if (!matches(row->only, *name))
            continue;
        if (read_link(AT_FDCWD, host)) {
            vec_push(&item.skip, *name);
            add_part(planner, row, *row->name ? path_join(row->name, *name) : *name,
                     row->levels - 1);
        } else {
            place(planner, &item, *name, row->levels - 1);
            plan_linked_files(planner->plan, host, planner->why);
        }
    }
    vec_push(&planner->plan->state->items, item);
}

static bool is_in_table(const struct state_row *rows, const char *top)
{
    for (const struct state_row *row = rows; row->name; row++)
        if (*row->name ? path_within(row->name, top) != NULL : matches(row->only, top))
            return true;
    return false;
}

/* A hook may name a script, and an instruction file import a text, in a folder of the user's own
 * naming. A script brings its folder, for what it loads. */
static void find_named(const struct plan *plan, const char *file, struct strings *parts)
{
    const struct agent *agent = plan->request.agent;
    const char *folder = agent_state_folder(agent, plan->host);
    const char *start = strf("%s/", path_name(folder));
    const char *text = plan_read(plan, path_join(folder, file));
    for (const char *at = text; at && (at = strpbrk(at, (char[]){'@', start[0], 0})); at++) {
        const char *name = *at == '@' ? at + 1 : str_after(at, start);
        if (!name || name[0] == '/')
            continue;
        name = path_clean(strf("/%.*s", (int)strcspn(name, " \t\r\n\"'`\\;&|)<>"), name)) + 1;
        bool prose = str_ends(name, ".md");
        const char *path = path_join(folder, name);
        if (!*name || is_in_table(agent->table->rows, str_slice(name, strcspn(name, "/"))) ||
            !(is_program(path) || ((prose || matches(LIST(SCRIPT_NAMES), path_name(name))) &&
                                   file_exists(AT_FDCWD, path))))
            continue;
        strings_add_once(parts, prose || !strchr(name, '/') ? name : path_parent(name));
    }
}

void state_plan_setup(struct plan *plan, const char *why)
{
    static const struct state_row named = {.kind = STATE_SETUP};
    const struct agent *agent = plan->request.agent;
    struct planner planner = {plan, why, {ALL_ENTRIES, ALL_BYTES}, LOOKS_MAX, MOUNTS_MAX};
    struct strings parts = {0};
    for (const char *const *file = agent->settings; *file; file++)
        find_named(plan, *file, &parts);
    for (const char *const *file = agent->instructions; *file; file++)
        find_named(plan, *file, &parts);
    vec_each (part, &parts)
        add_part(&planner, &named, *part, 0);

    for (const struct state_row *row = agent->table->rows; row->name; row++) {
        if (row->kind == STATE_SETUP && row->only)
            add_chosen(&planner, row);
        else if (row->kind == STATE_SETUP)
            add_part(&planner, row, row->name, row->levels);
    }
}
